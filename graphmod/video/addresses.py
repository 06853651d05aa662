"""Where a live source is. Only `Address.url` holds its password, and only FFmpeg is given that."""

import re
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

from graphmod.errors import GraphmodError

_SCHEME = re.compile(r"(rtsps?|https?)://", re.IGNORECASE)
_DEVICE = re.compile(r"/dev/(video\d+|v4l/[\w./:-]+)")
_HOST = re.compile(r"([\w.-]+|\[[\da-fA-F:.]+\])(:\d{1,5})?(?=[/?#]|$)")
_PLAIN_WORD = re.compile(r"(?!.*(pass|pwd|token|key|auth|secret))[\w-][\w.-]{0,14}", re.IGNORECASE)
"""The end of a path is shown only if it is too plain and short to be a password or a token."""


def is_live(given: object) -> bool:
    """Whether a user has typed a stream's address or a capture device."""
    return isinstance(given, str) and bool(_SCHEME.match(given.strip()) or _DEVICE.fullmatch(given.strip()))


@dataclass(frozen=True)
class Address:
    url: str = field(repr=False)
    shown: str
    """For messages: the host, and the last part of the path."""
    name: str
    """The same, fit to name a folder."""

    @property
    def is_device(self) -> bool:
        return self.url.startswith("/")

    @classmethod
    def of(cls, typed: str) -> "Address":
        """From text that `is_live`. A password may be typed as it is, or with percent signs."""
        typed = typed.strip()
        if not (scheme := _SCHEME.match(typed)):
            return cls(typed, typed, _folder_name(typed.rpartition("/")[2]))
        prefix, rest = scheme[0].lower(), typed[scheme.end() :]
        login, _, place = rest.rpartition("@")
        authority = re.split("[/?#]", login)[0]
        if authority != login and _HOST.fullmatch(authority.rpartition("@")[2]):  # The last @ may be in the path.
            raise GraphmodError(f"{prefix}...: cannot tell the host; write @ as %40, and / in a password as %2F")
        if not (host := _HOST.match(place)):
            raise GraphmodError(f"{prefix}...: expected an address such as {prefix}user:password@host:554/path")
        path = re.split("[?#]", place[host.end() :])[0].strip("/")
        last, password = path.rpartition("/")[2], unquote(login.partition(":")[2])
        last = last if _PLAIN_WORD.fullmatch(last) and not (password and password in last) else ""
        shown = prefix + host[0] + ("/..." if path != last else "") + (f"/{last}" if last else "")
        login = quote(re.sub("%(?![0-9a-fA-F]{2})", "%25", login), safe=":%") + "@" if login else ""
        return cls(prefix + login + place, shown, _folder_name(f"{host[0]}-{last}"))


def _folder_name(text: str) -> str:
    return re.sub(r"[^\w.]+", "-", text).strip("-.") or "camera"

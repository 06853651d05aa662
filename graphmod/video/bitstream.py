"""Damage in H.264, H.265 and Motion JPEG that FFmpeg's decoders smear over without a word, found in the packets' bytes.

Clause numbers are those of ITU-T H.264.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

_START_CODE = b"\0\0\1"
_FORBIDDEN = re.compile(rb"\x00\x00\x00[^\x00\x01]")
"""Three zeros that lead to no start code. Encoders escape those (7.4.1), so a bad sector or a crash wrote them."""
_IDR, _SPS = 5, 7
_HIGH_PROFILES = (44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244)


class BitstreamCheck:
    """Is given a stream's packets in order."""

    def __init__(self, codec: str, extradata: bytes | None) -> None:
        self._codec, self._length_bytes, self._number_bits = codec, 0, 0
        self._last_reference: int | None = None
        self._has_end = False
        header = extradata or b""
        if header[:1] == b"\1" and len(header) > 22:  # MP4's form, in which a length comes before each unit.
            self._length_bytes = 1 + (header[4 if codec == "h264" else 21] & 3)
            header = _START_CODE + header[8:]
        if codec == "h264":
            for unit in header.split(_START_CODE)[1:]:
                self._follows_on(unit, False)

    def is_sound(self, packet: bytes, is_key: bool) -> bool:
        """Whether the packet is whole, holds no zeroed bytes and, in H.264, no picture that it builds on is missing."""
        if self._codec == "mjpeg":  # Some cameras never write the marker that ends a picture.
            had_end, self._has_end = self._has_end, b"\xff\xd9" in packet
            return self._has_end or not had_end
        if self._codec not in ("h264", "hevc"):
            return True
        sound = True
        for unit in filter(None, (unit.rstrip(b"\0") for unit in self._units(packet))):
            is_slice = 1 <= unit[0] & 31 <= _IDR if self._codec == "h264" else unit[0] >> 1 < 32
            sound &= not (is_slice and _FORBIDDEN.search(unit))
            sound &= self._codec != "h264" or self._follows_on(unit, is_key)
        return sound

    def _units(self, packet: bytes) -> Iterator[bytes]:
        if not self._length_bytes or packet.startswith(b"\0" + _START_CODE):
            yield from packet.split(_START_CODE)[1:]
            return
        end = 0
        while (start := end + self._length_bytes) < len(packet):
            end = start + int.from_bytes(packet[end:start])
            if end == start:
                return
            yield packet[start:end]

    def _follows_on(self, unit: bytes, is_key: bool) -> bool:
        """A slice's `frame_num` is that of the last reference picture, or one more (7.4.3)."""
        with suppress(ValueError, IndexError):  # A header that is cut short is the decoder's to report.
            if (kind := unit[0] & 31) == _SPS:
                self._number_bits = _frame_number_bits(_Bits(unit[1:256]))
            elif kind in (1, _IDR) and self._number_bits:
                bits, last = _Bits(unit[1:16]), self._last_reference
                bits.skip_golombs(3)
                number, modulus = bits.fixed(self._number_bits), 1 << self._number_bits
                self._last_reference = number if unit[0] >> 5 else number - 1
                return is_key or kind == _IDR or last is None or (number - last) % modulus <= 1
        return True


class _Bits:
    def __init__(self, data: bytes) -> None:
        data = data.replace(b"\0\0\3", b"\0\0")
        self._bits, self._at = f"{int.from_bytes(data):0{8 * len(data)}b}", 0

    def fixed(self, count: int) -> int:
        self._at += count
        return int(self._bits[self._at - count : self._at], 2)

    def golomb(self) -> int:
        """An unsigned Exp-Golomb number (9.1)."""
        return self.fixed(2 * (self._bits.index("1", self._at) - self._at) + 1) - 1

    def skip_golombs(self, count: int) -> None:
        for _ in range(count):
            self.golomb()


def _frame_number_bits(bits: _Bits) -> int:
    """The width of `frame_num`, from a sequence parameter set (7.3.2.1.1). 0 where its gaps prove nothing."""
    profile = bits.fixed(24) >> 16
    bits.skip_golombs(1)
    if profile in _HIGH_PROFILES:
        if bits.golomb() == 3 and bits.fixed(1):  # Separate colour planes, which change the slices' headers.
            return 0
        bits.skip_golombs(2)
        if bits.fixed(2) & 1:  # Scaling lists of the encoder's own come next, which is rare.
            return 0
    width, order_type = bits.golomb() + 4, bits.golomb()
    if order_type == 1 or width > 16:
        return 0
    bits.skip_golombs(2 if order_type == 0 else 1)
    gaps_are_allowed = bits.fixed(1)
    return 0 if gaps_are_allowed else width

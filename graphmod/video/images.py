"""Single image files, and the entries of a folder."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps

from graphmod.errors import InputError, reading
from graphmod.places import children

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}
MAX_PIXELS = 8192 * 8192
"""The largest frame. It bounds the memory that a small file can claim."""
_QUARTER_TURNS = (5, 6, 7, 8)
"""The EXIF orientations that swap width and height. Pillow gives a TIFF's size with them applied."""
_LARGE_PHOTO = 3_000_000


class Entry(NamedTuple):
    name: str
    is_folder: bool


def natural(name: str) -> tuple[list[int | str], str]:
    """A key that sorts 2 before 10."""
    parts = re.split(r"([0-9]+)", name.lower())
    return [int(part) if odd % 2 else part for odd, part in enumerate(parts)], name


def entries(folder: Path) -> list[Entry]:
    """A folder's entries in `natural` order, without hidden ones."""
    with reading(folder, "the folder"):
        listed = [Entry(*entry) for entry in children(folder)]
    visible = (entry for entry in listed if not entry.name.startswith((".", "__MACOSX")))
    return sorted(visible, key=lambda entry: natural(entry.name))


def file_number(path: Path) -> int | None:
    """The last run of digits in a file's name: 12 for `Candela_m1.10_000012.png`."""
    runs = re.findall(r"[0-9]+", path.stem)
    return int(runs[-1]) if runs else None


def numbered_images(folder: Path) -> dict[int, Path]:
    """A folder's numbered images, by number. FBMS's maps of its annotators' confidence are left out."""
    found: dict[int, Path] = {}
    for path in (folder / entry.name for entry in entries(folder) if not entry.is_folder):
        if "_PROB_" in path.name:
            continue
        number = file_number(path) if path.suffix.lower() in IMAGE_SUFFIXES else None
        if number is not None and found.setdefault(number, path) != path:
            raise InputError(f"{path}: has the same number as {found[number].name}; remove one of them")
    return found


def check_pixels(source: object, height: int, width: int) -> None:
    """Refuse a frame above `MAX_PIXELS`. `source` names it in the message."""
    if height * width > MAX_PIXELS:
        raise InputError(f"{source}: is {width}x{height}, above the limit of {MAX_PIXELS:,} pixels a frame")


def check_size(source: object, found: tuple[int, ...], expected: tuple[int, ...]) -> None:
    """Refuse an image whose shape, `found`, has another height or width than the video's frames."""
    if found[:2] != expected[:2]:
        raise InputError(f"{source}: is {found[1]}x{found[0]}, but the video's frames are {expected[1]}x{expected[0]}")


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
    """An image with its header read. Any failure inside the block names the file."""
    with (
        reading(path, "the image", SyntaxError, Image.DecompressionBombError),
        path.open("rb") as file,
        Image.open(file) as image,
    ):
        check_pixels(path, image.height, image.width)
        yield image


class Header(NamedTuple):
    size: tuple[int, int]
    """The upright height and width."""
    is_deep: bool
    """Whether it is grey of more than 8 bits."""
    taken: datetime | None = None


def verified_header(path: Path) -> Header:
    """What an image says of itself, after the cheapest check that finds a cut or corrupt file."""
    with open_image(path) as image:
        header = Header((image.height, image.width), image.mode == "F" or image.mode.startswith("I"))
        if image.format == "PNG" and "exif" not in image.info:
            image.verify()  # Checksums, without decoding.
            return header
        exif = image.getexif()
        turned = exif.get(ExifTags.Base.Orientation) in _QUARTER_TURNS and image.format != "TIFF"
        header = header._replace(size=header.size[::-1] if turned else header.size, taken=_taken(exif))
        image.draft("L", (1, 1))  # A JPEG is then decoded at an eighth of its size.
        image.load()
        return header


def _taken(exif: Image.Exif) -> datetime | None:
    """When the shutter opened. Some cameras give only `DateTime`, but so do editors, who mean when they saved it."""
    tags, details = ExifTags.Base, exif.get_ifd(ExifTags.IFD.Exif)
    text = details.get(tags.DateTimeOriginal) or details.get(tags.DateTimeDigitized)
    if not text and (tags.Make in exif or tags.Software not in exif):
        text = exif.get(tags.DateTime)
    fraction = re.sub(r"\D", "", str(details.get(tags.SubsecTimeOriginal, "")))
    with suppress(ValueError, TypeError, OverflowError):
        year, month, day, hour, minute, second = map(int, re.findall(r"\d+", text or "")[:6])
        return datetime(year, month, day, hour, minute, second) + timedelta(seconds=float(f"0.{fraction}0"))
    return None


def read_image(path: Path, indices: bool = False, at_least: tuple[int, int] | None = None) -> np.ndarray:
    """An image's upright pixels: (height, width) for grey of any depth, else uint8 (height, width, 3) RGB.

    A palette's colours are looked up, unless its `indices` are wanted. What is transparent is black. A large
    photo may come smaller, which is far quicker, but no smaller than the height and width `at_least`.
    """
    with open_image(path) as image:
        if at_least and image.height * image.width > _LARGE_PHOTO:
            image.draft(None, (max(at_least),) * 2)
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode in ("L", "RGB", "F") or image.mode.startswith("I") or (indices and image.mode == "P"):
            return np.asarray(image)
        mode = "L" if image.mode in ("1", "LA") else "RGB"
        if image.has_transparency_data:
            return np.asarray(
                Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA")).convert(mode)
            )
        return np.asarray(image.convert(mode))


def read_mask(path: Path) -> np.ndarray:
    """A mask image as uint8 (height, width). In a 0/1 mask 1 becomes 255, and so does any colour."""
    pixels = read_image(path)
    if pixels.ndim == 3:
        red, green, blue = pixels[..., 0], pixels[..., 1], pixels[..., 2]
        pixels = np.where((red == green) & (green == blue), red, np.uint8(255))
    peak = pixels.max()
    if peak <= 1:
        pixels = pixels * 255
    elif peak > 255:
        pixels = pixels // 257
    if path.suffix.lower() in (".jpg", ".jpeg"):  # Lossy, so only two levels can be told apart.
        pixels = (pixels > 127) * 255
    return pixels.astype(np.uint8, copy=False)

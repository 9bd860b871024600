"""Any photo in, one kind of JPEG out: upright, sRGB, bounded in size and free of metadata."""

import io
from contextlib import suppress
from importlib.util import find_spec

import numpy as np
import simplejpeg
from PIL import ExifTags, Image, ImageCms, ImageFile

from studies.errors import Refusal

FORMATS = ["JPEG", "PNG", "BMP", "WEBP", "TIFF", "AVIF", "GIF", "PPM"]
MAX_PIXELS = 120_000_000
LONG_SIDE = 1024
SRGB = ImageCms.createProfile("sRGB")
# Cameras put 10, 12 or 14 bits in a 16-bit file without saying so.
WHITE_LEVELS = [2**bits - 1 for bits in (8, 10, 12, 14, 16)]
HEIC_BRANDS = (b"ftypheic", b"ftypheix", b"ftypmif1", b"ftypmsf1")
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

# Pillow only warns above this, until a picture is twice as large, so it is checked below too.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS

if find_spec("pi_heif"):
    from pi_heif import register_heif_opener

    register_heif_opener()
    FORMATS.append("HEIF")


def normalise(data: bytes) -> tuple[np.ndarray, tuple[object, ...]]:
    """The picture's RGB pixels, and the format and size that it came in."""
    try:
        image = Image.open(io.BytesIO(data), formats=FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        origin = (image.format, *image.size)
        if _needs_no_change(image):
            # This spares Pillow's copies, and smoothing colours that encoding will halve again.
            # It is fussier about damage, which Pillow then judges.
            with suppress(ValueError):
                return simplejpeg.decode_jpeg(data, fastupsample=True), origin
        return np.asarray(_converted(image, data)), origin
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise Refusal(f"has more than the limit of {MAX_PIXELS // 10**6} megapixels") from error
    except Image.UnidentifiedImageError as error:
        if data[4:12] in HEIC_BRANDS and "HEIF" not in FORMATS:
            advice = "save it as JPEG, or install Pairlab with its “heic” extra"
            raise Refusal(f"is a HEIC picture, which this installation does not read: {advice}") from error
        raise Refusal("is not a JPEG, PNG, BMP, WebP, TIFF, AVIF, HEIC, GIF or PPM picture") from error
    except MemoryError:
        raise
    except Exception as error:  # Decoders raise errors of many kinds, and none names the file.
        raise Refusal(f"is damaged ({error})") from error


def encode(pixels: np.ndarray) -> bytes:
    """Pixels are all that goes in, so no metadata can come out. Unlike Pillow, this lets other threads run."""
    return simplejpeg.encode_jpeg(pixels, quality=92, colorsubsampling="420")


def _needs_no_change(image: Image.Image) -> bool:
    is_small_jpeg = image.format == "JPEG" and image.mode in ("RGB", "L") and max(image.size) <= LONG_SIDE
    return is_small_jpeg and _turn(image) is None and _other_colours(image.info.get("icc_profile")) is None


def _converted(opened: ImageFile.ImageFile, data: bytes) -> Image.Image:
    image = _in_eight_bits(_decoded(opened, data))
    turn, colours = _turn(opened), _other_colours(opened.info.get("icc_profile"))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    if image.mode not in ("RGB", "CMYK"):
        image = image.convert("RGB")
    image.thumbnail((LONG_SIDE, LONG_SIDE), Image.Resampling.LANCZOS)
    if colours:
        with suppress(ImageCms.PyCMSError):  # It may describe other channels than the picture has.
            image = ImageCms.profileToProfile(image, colours, SRGB, outputMode="RGB") or image
    return (image if turn is None else image.transpose(turn)).convert("RGB")


def _decoded(image: ImageFile.ImageFile, data: bytes) -> Image.Image:
    """A JPEG is decoded at no more than the size needed, and 16-bit colour at the depth that it really has."""
    shrink = min(1, LONG_SIDE / max(image.size))
    image.draft(None, (max(1, int(image.width * shrink)), max(1, int(image.height * shrink))))
    deep_colour = any("RGB;16" in str(tile.args) for tile in image.tile) and image.format in ("PNG", "TIFF")
    image.load()
    if not deep_colour or np.asarray(image).max() >= 64:
        return image
    levels = np.asarray(image, np.uint16) * 256 + _low_bytes(data)
    return _scaled(levels, next(white for white in WHITE_LEVELS if white >= levels.max()))


def _low_bytes(data: bytes) -> np.ndarray:
    """Pillow keeps only the high byte of 16-bit colour. Told the other byte order, it keeps the low one."""

    def swapped(raw_mode: str) -> str:
        return "RGB;16L" if raw_mode == "RGB;16B" else "RGB;16B"

    image = Image.open(io.BytesIO(data), formats=["PNG", "TIFF"])
    for at, tile in enumerate(image.tile):
        if isinstance(tile.args, tuple):
            image.tile[at] = tile._replace(args=(swapped(tile.args[0]), *tile.args[1:]))
        else:
            image.tile[at] = tile._replace(args=swapped(str(tile.args)))
    return np.asarray(image)


def _in_eight_bits(image: Image.Image) -> Image.Image:
    """Pillow clips deep greys to 255 instead of scaling them."""
    if not (image.mode.startswith("I") or image.mode == "F"):
        return image
    levels = np.asarray(image, dtype=np.float32)
    brightest, whites = float(levels.max()), [1, *WHITE_LEVELS] if image.mode == "F" else WHITE_LEVELS
    return _scaled(levels, next((white for white in whites if white >= brightest), brightest))


def _scaled(levels: np.ndarray, white: float) -> Image.Image:
    return Image.fromarray((levels * np.float32(255 / white)).round().clip(0, 255).astype(np.uint8))


def _turn(image: Image.Image) -> Image.Transpose | None:
    """Only this one tag is read. Pillow's own function writes the others back, and fails on any that is mistyped."""
    try:
        return TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # Viewers, too, show a photo whose tags cannot be read.
        return None


def _other_colours(profile: bytes | None) -> ImageCms.ImageCmsProfile | None:
    """A colour profile, unless it is sRGB. Viewers, too, ignore one that they cannot read."""
    if profile:
        with suppress(ImageCms.PyCMSError, OSError):
            colours = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            if not ImageCms.getProfileDescription(colours).startswith("sRGB"):
                return colours
    return None

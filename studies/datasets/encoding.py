"""Any photo in, one kind of JPEG out: upright, sRGB, bounded in size and free of metadata."""

import io
from contextlib import suppress
from tempfile import TemporaryFile

import numpy as np
from PIL import Image, ImageCms, ImageOps

from studies.errors import Refusal

FORMATS = ["JPEG", "PNG", "BMP", "WEBP", "TIFF"]
MAX_PIXELS = 120_000_000
LONG_SIDE = 1024
SRGB = ImageCms.createProfile("sRGB")

# Pillow only warns above this, until a picture is twice as large, so it is checked below too.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS


def normalise(data: bytes) -> tuple[Image.Image, tuple[object, ...]]:
    """The picture, and the format and size that it came in."""
    too_large = Refusal(f"has more than the limit of {MAX_PIXELS // 10**6} megapixels")
    try:
        image: Image.Image = Image.open(io.BytesIO(data), formats=FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise too_large
        origin = (image.format, *image.size)
        shrink = min(1, LONG_SIDE / max(image.size))
        image.draft(None, (max(1, int(image.width * shrink)), max(1, int(image.height * shrink))))
        ImageOps.exif_transpose(image, in_place=True)
        image = _in_srgb(image)
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise too_large from error
    except Image.UnidentifiedImageError as error:
        raise Refusal("is not a JPEG, PNG, BMP, WebP or TIFF picture") from error
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise Refusal(f"is damaged ({error})") from error
    image.thumbnail((LONG_SIDE, LONG_SIDE), Image.Resampling.LANCZOS)
    image.info.clear()
    return image, origin


def encode(image: Image.Image) -> bytes:
    # Pillow lets other threads run while it encodes to a real file, but not to memory.
    with TemporaryFile() as out:
        image.save(out, "JPEG", quality=92)
        out.seek(0)
        return out.read()


def _in_srgb(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I") or image.mode == "F":
        # Pillow clips deep greys to 255 instead of scaling them.
        levels = np.asarray(image, dtype=np.float32)
        white = (1 if levels.max() <= 1 else 255) if image.mode == "F" else 65535
        image = Image.fromarray((levels * (255 / white)).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        white_sheet = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white_sheet, image.convert("RGBA")).convert("RGB")
    if profile and image.mode in ("RGB", "CMYK"):
        image.load()
        # Viewers, too, ignore a profile that they cannot read.
        with suppress(ImageCms.PyCMSError, OSError):
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            if not ImageCms.getProfileDescription(source).startswith("sRGB"):
                image = ImageCms.profileToProfile(image, source, SRGB, outputMode="RGB") or image
    image.load()
    return image if image.mode == "RGB" else image.convert("RGB")

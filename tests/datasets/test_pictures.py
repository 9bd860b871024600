import io
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms

from studies.datasets import encoding
from studies.errors import Refusal


def saved(image, kind, **options):
    out = io.BytesIO()
    image.save(out, kind, **options)
    return out.getvalue()


def stored(data):
    return Image.open(io.BytesIO(encoding.encode(encoding.normalise(data)[0])))


@pytest.mark.parametrize(
    ("mode", "colour", "kind", "shown"),
    [
        *(("RGB", (200, 100, 50), kind, (200, 100, 50)) for kind in encoding.FORMATS if kind != "HEIF"),
        ("CMYK", (0, 255, 255, 0), "JPEG", (255, 0, 0)),
        ("CMYK", (0, 255, 255, 0), "TIFF", (255, 0, 0)),
        ("L", 90, "JPEG", (90, 90, 90)),
        ("1", 1, "BMP", (255, 255, 255)),
        ("P", (200, 100, 50), "PNG", (200, 100, 50)),
        ("RGBA", (0, 0, 0, 0), "PNG", (255, 255, 255)),
        ("RGBA", (0, 0, 0, 128), "WEBP", (127, 127, 127)),
        ("LA", (0, 0), "PNG", (255, 255, 255)),
        ("I;16", 32896, "PNG", (128, 128, 128)),
        ("I;16B", 32896, "TIFF", (128, 128, 128)),
        ("F", 0.5, "TIFF", (128, 128, 128)),
    ],
)
def test_every_kind_of_photo_looks_as_it_did(mode, colour, kind, shown):
    image = stored(saved(Image.new(mode, (40, 30), colour), kind))
    assert (image.mode, image.size) == ("RGB", (40, 30))
    assert image.getpixel((20, 15)) == pytest.approx(shown, abs=4)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_a_rotation_tag_is_applied_and_no_metadata_survives(kind):
    image = Image.new("RGB", (3000, 1500), "black")
    image.paste("white", (0, 0, 1500, 1500))
    exif = Image.Exif()
    exif[0x0112], exif[0x013B] = 6, "A Photographer"
    profile = ImageCms.ImageCmsProfile(encoding.SRGB).tobytes()
    upright = stored(saved(image, kind, exif=exif, comment="BMI 31", icc_profile=profile))
    assert upright.size == (512, 1024)
    assert upright.getpixel((256, 100)) == pytest.approx((255, 255, 255), abs=4)
    assert [marker for marker, _ in upright.applist] == ["APP0"]


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is not a JPEG"),
        (b"<html>Not found</html>", "is not a JPEG"),
        (saved(Image.effect_noise((99, 99), 50), "JPEG")[:2000], "is damaged"),
        (saved(Image.new("1", (12_000, 12_000)), "PNG"), "limit of 120 megapixels"),
    ],
    ids=["empty", "page", "cut short", "huge"],
)
def test_what_is_not_a_usable_photo_is_refused(data, cause):
    with pytest.raises(Refusal, match=cause):
        encoding.normalise(data)


def deep_colour_png(levels):
    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    header = struct.pack(">IIBBBBB", levels.shape[1], levels.shape[0], 16, 2, 0, 0, 0)
    lines = b"".join(b"\0" + line.astype(">u2").tobytes() for line in levels)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(lines)) + chunk(b"IEND", b"")


def deep_colour_tiff(levels):
    """Pillow cannot write these two kinds."""
    tags = {256: levels.shape[1], 257: levels.shape[0], 258: 16, 259: 8, 262: 2, 273: 122, 277: 3, 278: len(levels)}
    strip = zlib.compress(levels.astype("<u2").tobytes())
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in (tags | {279: len(strip)}).items())
    return b"II*\0" + struct.pack("<IH", 8, 9) + entries + bytes(4) + strip


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
@pytest.mark.parametrize(
    "file_of",
    [lambda levels: saved(Image.fromarray(levels[:, :, 0]), "TIFF"), deep_colour_png, deep_colour_tiff],
    ids=["grey", "colour PNG", "colour TIFF"],
)
def test_fewer_bits_in_a_16_bit_file_keep_their_brightness(file_of, bits):
    ramp = np.linspace(0, 0.9, 30).reshape(1, 30, 1) * np.ones((4, 30, 3))
    pixels, _ = encoding.normalise(file_of((ramp * (2**bits - 1)).round().astype(np.uint16)))
    assert np.abs(pixels - ramp * 255).max() < 1.5


def test_a_mistyped_tag_does_not_stop_a_photo_being_turned():
    # Orientation 6, then a resolution, which is unsigned, as the signed fraction -5/1.
    tags = struct.pack("<HHHII", 2, 0x0112, 3, 1, 6) + struct.pack("<HHIIIii", 0x011A, 10, 1, 38, 0, -5, 1)
    assert stored(saved(Image.new("RGB", (40, 30)), "JPEG", exif=b"Exif\0\0II*\0\x08\0\0\0" + tags)).size == (30, 40)


def test_a_small_jpeg_too_is_encoded_anew_without_its_metadata():
    exif = Image.Exif()
    exif[0x013B] = "A Photographer"
    data = saved(Image.effect_noise((64, 48), 20).convert("RGB"), "JPEG", exif=exif, comment="BMI 31") + b"a trailer"
    jpeg = encoding.encode(encoding.normalise(data)[0])
    assert [text for text in (b"Photographer", b"BMI 31", b"trailer") if text in jpeg] == []


def test_heic_is_read_upright_or_names_its_extra(monkeypatch):
    data = Path(__file__).with_name("turned.heic").read_bytes()  # 128 x 64, orange on the left, turned clockwise.
    if "HEIF" in encoding.FORMATS:
        image = stored(data)
        assert (image.size, image.getpixel((30, 20))) == ((64, 128), pytest.approx((200, 100, 50), abs=4))
    monkeypatch.setattr(encoding, "FORMATS", ["JPEG"])
    with pytest.raises(Refusal, match=r"is a HEIC picture.*“heic” extra"):
        encoding.normalise(data)

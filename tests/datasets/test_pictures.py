import io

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

"""Files as cameras, scanners and editors save them."""

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms

from jitgraph import image
from jitgraph.image import ImageFileError


@pytest.mark.parametrize(
    ("name", "shape", "dtype"),
    [
        ("grey.png", (5, 7), np.uint8),
        ("grey and alpha.png", (5, 7, 2), np.uint8),
        ("Crème brûlée.PNG", (5, 7, 4), np.uint8),
        ("colour.TIFF", (5, 7, 3), np.uint8),
        ("deep.png", (5, 7), np.uint16),
        ("deep.tif", (5, 7), np.uint16),
        ("float.tif", (5, 7), np.float32),
    ],
)
def test_lossless_round_trip(tmp_path, noise, name, shape, dtype):
    img = noise(*shape, dtype=dtype)
    image.write(tmp_path / name, img)
    back = image.read(tmp_path / name)
    np.testing.assert_array_equal(back, img, strict=True)
    assert back.flags.writeable
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("name", ["photo.JPG", "photo.webp"])
def test_quality_sets_the_loss(tmp_path, name):
    img = np.dstack([np.add.outer(np.arange(64), 3 * np.arange(64))] * 3).astype(np.uint8)
    errors = []
    for quality in 5, 95:
        image.write(tmp_path / name, img, quality=quality)
        errors.append(np.abs(image.read(tmp_path / name) - img.astype(int)).mean())
    assert errors[1] < 1 < errors[0]


@pytest.mark.parametrize("name", ["turned.png", "turned.tif", "turned.webp", "turned.jpg"])
@pytest.mark.parametrize(("orientation", "upright"), [(2, np.fliplr), (6, lambda x: np.rot90(x, -1)), (8, np.rot90)])
def test_exif_orientation(tmp_path, noise, name, orientation, upright):
    picture, exif = Image.fromarray(noise(8, 16, 3)), Image.Exif()
    picture.save(tmp_path / name)
    stored = image.read(tmp_path / name)
    exif[0x0112] = orientation
    picture.save(tmp_path / name, exif=exif)
    np.testing.assert_array_equal(image.read(tmp_path / name), upright(stored))


@pytest.mark.parametrize("name", ["a.png", "a.webp", "a.jpg"])
@pytest.mark.parametrize(
    ("block", "upright"),
    [
        (b"not a TIFF header", np.asarray),
        (b"MM\0*", np.asarray),
        # Orientation 3, and a resolution that is text.
        (b"MM\0*\0\0\0\x08\0\x02\x01\x12\0\x03\0\0\0\x01\0\x03\0\0\x01\x1b\0\x02\0\0\0\x02x\0\0\0\0\0\0\0",
         lambda stored: stored[::-1, ::-1]),
    ],
    ids=["no header", "cut short", "a tag of the wrong type"],
)  # fmt: skip
def test_a_faulty_exif_block_does_not_spoil_the_picture(tmp_path, noise, name, block, upright):
    picture = Image.fromarray(noise(8, 16, 3))
    picture.save(tmp_path / name)
    stored = image.read(tmp_path / name)
    picture.save(tmp_path / name, exif=b"Exif\0\0" + block)
    np.testing.assert_array_equal(image.read(tmp_path / name), upright(stored))


def test_palettes_and_transparency(tmp_path):
    picture = Image.new("P", (2, 1))
    picture.putpalette([10, 20, 30, 40, 50, 60])
    picture.putpixel((1, 0), 1)
    picture.save(tmp_path / "opaque.png")
    picture.save(tmp_path / "clear.png", transparency=0)
    assert image.read(tmp_path / "opaque.png").tolist() == [[[10, 20, 30], [40, 50, 60]]]
    assert image.read(tmp_path / "clear.png").tolist() == [[[10, 20, 30, 0], [40, 50, 60, 255]]]
    assert image.read(tmp_path / "clear.png", rgb=True).tolist() == [[[255, 255, 255], [40, 50, 60]]]


def test_bilevel_and_cmyk(tmp_path):
    Image.new("1", (1, 1), 1).save(tmp_path / "fax.tif")
    assert image.read(tmp_path / "fax.tif").tolist() == [[255]]
    assert image.read(tmp_path / "fax.tif", rgb=True).tolist() == [[[255] * 3]]
    for name in "print.jpg", "print.tif":
        Image.new("CMYK", (8, 8), (0, 255, 255, 0)).save(tmp_path / name)
        np.testing.assert_allclose(image.read(tmp_path / name)[0, 0], [255, 0, 0], atol=2)


@pytest.mark.parametrize("dtype", [">u2", "<i2", "i1", "<u4", ">f4"])
def test_tiff_samples_keep_their_values(tmp_path, dtype):
    img = np.array([[0, 1, 100, -3]]).astype(dtype)
    tifffile.imwrite(tmp_path / "scan.tif", img)
    np.testing.assert_array_equal(image.read(tmp_path / "scan.tif"), img.astype(img.dtype.name), strict=True)


@pytest.mark.parametrize("dtype", [">i2", ">f4"])
def test_samples_that_pillow_would_scramble_are_refused(tmp_path, dtype):
    tifffile.imwrite(tmp_path / "scan.tif", np.ones((4, 4), dtype), compression="zlib")
    with pytest.raises(ImageFileError, match="big-endian"):
        image.read(tmp_path / "scan.tif")


def test_a_tiff_in_which_zero_is_white(tmp_path):
    tifffile.imwrite(tmp_path / "film.tif", np.array([[0, 65535]], np.uint16), photometric="miniswhite")
    assert image.read(tmp_path / "film.tif").tolist() == [[65535, 0]]


@pytest.mark.parametrize("name", ["deep.png", "deep.tif"])
def test_16_bit_colour_is_refused_by_name(tmp_path, noise, name):
    cv2.imwrite(str(tmp_path / name), noise(4, 5, 3, dtype=np.uint16))
    with pytest.raises(ImageFileError, match=f"{name}: has 16-bit colour"):
        image.read(tmp_path / name)


def test_further_pages_are_not_dropped(tmp_path):
    pages = [Image.new("RGB", (8, 8), shade) for shade in ("red", "blue")]
    for name in "pages.tif", "preview.mpo":
        pages[0].save(tmp_path / name, save_all=True, append_images=pages[1:])
    with pytest.raises(ImageFileError, match="2 frames or pages"):
        image.read(tmp_path / "pages.tif")
    assert image.read(tmp_path / "preview.mpo").shape == (8, 8, 3)


@pytest.mark.parametrize("name", ["cut.jpg", "cut.png", "cut.tif", "cut.webp"])
@pytest.mark.filterwarnings("ignore:.*(EXIF|Truncated)")
def test_damaged_files_are_named(tmp_path, noise, name):
    image.write(tmp_path / name, noise(64, 64, 3))
    whole = (tmp_path / name).read_bytes()
    for length in 0, 20, len(whole) // 2:
        (tmp_path / name).write_bytes(whole[:length])
        with pytest.raises(ImageFileError, match=f"{name}: damaged"):
            image.read(tmp_path / name)


def test_oversized_files_are_named(tmp_path, monkeypatch):
    Image.new("L", (100, 100)).save(tmp_path / "huge.png")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    with pytest.raises(ImageFileError, match=r"huge\.png: too large"):
        image.read(tmp_path / "huge.png")


def test_floats_and_masks_become_bytes(tmp_path):
    image.write(tmp_path / "out.png", np.array([[-0.1, 0.5, 1.1]]))
    assert image.read(tmp_path / "out.png").tolist() == [[0, 128, 255]]
    image.write(tmp_path / "out.png", np.array([[[True], [False]]]))
    assert image.read(tmp_path / "out.png").tolist() == [[255, 0]]


@pytest.mark.parametrize(
    ("name", "img", "message"),
    [
        ("out.jpg", np.zeros((4, 4, 4), np.uint8), "no transparency"),
        ("out.jpg", np.zeros((4, 4), np.uint16), "16 bits"),
        ("out.png", np.zeros((4, 4, 3), np.uint16), "16 bits"),
        ("out.png", np.full((4, 4), 200.0), "from 0 to 1, not 200"),
        ("out.png", np.full((4, 4), np.nan), "from 0 to 1, not nan"),
        ("out.png", np.zeros((3, 8, 8), np.uint8), r"shape \(3, 8, 8\)"),
        ("out.png", np.zeros((4, 4), np.int64), "int64"),
        ("out.webp", np.zeros((1, 20_000, 3), np.uint8), "cannot be saved as WEBP"),
        ("out.gif", np.zeros((4, 4), np.uint8), "must end in"),
    ],
)
def test_a_refused_write_leaves_the_old_file(tmp_path, name, img, message):
    (tmp_path / name).write_bytes(b"old")
    with pytest.raises(ImageFileError, match=message):
        image.write(tmp_path / name, img)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {name: b"old"}


def test_a_missing_folder_is_reported_with_the_callers_name(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"out\.png"):
        image.write(tmp_path / "missing" / "out.png", np.zeros((4, 4), np.uint8))


def test_a_profile_is_embedded_only_where_it_applies(tmp_path, noise):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    for img, expected in (noise(4, 4, 3), profile), (noise(4, 4), None):
        image.write(tmp_path / "out.jpg", img, profile=profile)
        with Image.open(tmp_path / "out.jpg") as saved:
            assert saved.info.get("icc_profile") == expected

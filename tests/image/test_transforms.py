"""What holds for every transform: it compiles, keeps dtypes, takes batches, graph tensors and Pillow images."""

import pickle
import re
import subprocess
import sys
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from PIL import Image

import jitgraph
from jitgraph import image

CALLS = {
    "alpha_composite": lambda x: image.alpha_composite(np.concatenate([x, x[..., :1]], axis=-1), x[..., ::-1]),
    "box_blur": lambda x: image.box_blur(x, 5),
    "brightness": lambda x: image.brightness(x, 1.3),
    "center_crop": lambda x: image.center_crop(x, (20, 30)),
    "contrast": lambda x: image.contrast(x, 1.3),
    "convert": lambda x: image.convert(x, np.uint16),
    "convolve": lambda x: image.convolve(x, [[0.5, -0.25, 0.1], [0.3, 0.7, -0.4]]),
    "crop": lambda x: image.crop(x, 3, 4, 20, 30),
    "gamma": lambda x: image.gamma(x, 0.45),
    "gaussian_blur": lambda x: image.gaussian_blur(x, (0.6, 2.5)),
    "gray_to_rgb": lambda x: image.gray_to_rgb(x[..., :1]),
    "hue": lambda x: image.hue(x, 0.2),
    "letterbox": lambda x: image.letterbox(x, 24, fill=(1, 0, 1)),
    "lookup": lambda x: image.lookup(image.convert(x, np.uint8), np.linspace(0, 1, 768).reshape(256, 3)),
    "normalize": lambda x: image.normalize(x, (0.4, 0.5, 0.6), 0.25),
    "pad": lambda x: image.pad(x, (2, 3), "reflect"),
    "resize": lambda x: image.resize(x, (50, 19), "lanczos"),
    "rotate": lambda x: image.rotate(x, 25, expand=True),
    "saturation": lambda x: image.saturation(x, 1.3),
    "sobel_gradients": lambda x: image.sobel_gradients(x)[1],
    "warp_affine": lambda x: image.warp_affine(x, [[1, 0.25, 2.1], [0, 1, -3.2]], method="nearest"),
    "warp_perspective": lambda x: image.warp_perspective(x, [[1, 0.2, 2], [0.1, 1, -3], [0.001, 0.002, 1]], (30, 40)),
}
CALLS = {name: CALLS.get(name, getattr(image, name)) for name in image.__all__}
OWN_DTYPE = {"convert", "lookup", "normalize", "sobel_gradients", "srgb_to_linear"}


def on(backend, call):
    return jitgraph.function(call, backend=backend, strict=True)


@pytest.mark.parametrize("name", CALLS)
def test_compiled_agrees_with_interpreted(noise, assert_close, name):
    for img in noise(33, 47, 3), noise(2, 33, 47, 3, dtype=np.float32):
        assert_close(on("compiled", CALLS[name])(img), on("interpreter", CALLS[name])(img), levels=1, tolerance=2e-4)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32, np.float64])
@pytest.mark.parametrize("name", CALLS)
def test_a_batch_is_its_images_one_by_one(noise, assert_close, name, dtype):
    batch, call = noise(2, 33, 47, 3, dtype=dtype), on("interpreter", CALLS[name])
    result, expected = call(batch), np.stack([call(img) for img in batch])
    assert_close(result, expected[..., None] if name == "rgb_to_gray" else expected, levels=1)
    assert name in OWN_DTYPE or result.dtype == dtype


@pytest.mark.parametrize("name", CALLS)
def test_graph_tensors(noise, assert_close, name):
    img = noise(33, 47, 3)
    with jitgraph.Graph().as_default(), jitgraph.Session(backend="interpreter") as session:
        fed = jitgraph.placeholder(jitgraph.uint8, [None, None, 3])
        assert_close(session.run(CALLS[name](fed), {fed: img}), on("interpreter", CALLS[name])(img))


def test_a_pipeline_is_one_kernel(noise):
    @jitgraph.function(strict=True)
    def pipeline(img):
        return image.normalize(image.unsharp_mask(image.saturation(image.flip_left_right(img), 1.2) // 2), 0.5, 0.25)

    assert str(pipeline.explain(noise(300, 400, 3))).count("def kernel(") == 1


def test_mixed_sizes_share_their_kernels(noise):
    @jitgraph.function(strict=True)
    def thumbnail(img):
        return image.unsharp_mask(image.resize(img, (90, 120)))

    sources = set()
    for height, width in np.random.default_rng(0).integers(130, 900, (30, 2)).tolist():
        source = str(thumbnail.explain(noise(height, width, 3))).partition("Source:")[2]
        sources.add(re.sub("#.*\n", "", source))  # comments give the parameters' values
    assert 1 <= sum(source.count("def kernel(") for source in sources) <= 10


def test_pillow_images_are_taken_by_their_colours(noise):
    picture = Image.fromarray(noise(33, 47, 3)).quantize(16)
    np.testing.assert_array_equal(image.flip_up_down(picture), np.flipud(picture.convert("RGB")))
    np.testing.assert_array_equal(image.flip_up_down(img=picture), np.flipud(picture.convert("RGB")))
    assert image.flip_up_down.explain(picture).outcome == "whole"


@pytest.mark.parametrize(
    "function",
    [
        lambda picture: 255 - np.asarray(picture)[: picture.height // 2],
        lambda picture: np.array(picture, np.float32) / 2,
        lambda picture: image.flip_up_down(img=picture) // 2,
        lambda picture: np.asarray(picture),
    ],
)
def test_a_function_of_a_pillow_image_is_compiled(noise, function):
    decorated, traces = on("compiled", function), []
    pictures = [Image.fromarray(noise(33, 47, 3)) for _ in range(2)]
    for picture in *pictures, pictures[0].quantize(16), pictures[1].quantize(8), pictures[0].resize((20, 30)):
        for _ in range(2):
            expected, before = function(picture), jitgraph.stats()["traces"]
            np.testing.assert_array_equal(decorated(picture), expected, strict=True)
            traces.append(jitgraph.stats()["traces"] - before)
            picture.paste(0, (0, 0, 9, 9))
    assert traces == [1, 0, 0, 0, 1, 0, 0, 0, 1, 0]


def test_a_damaged_pillow_image_raises_pillows_error(noise, tmp_path):
    path, invert = tmp_path / "photo.png", on("interpreter", lambda picture: 255 - np.asarray(picture))
    image.write(path, noise(33, 47, 3))
    with Image.open(path) as picture:
        np.testing.assert_array_equal(invert(picture), 255 - image.read(path))
    path.write_bytes(path.read_bytes()[:2000])
    with Image.open(path) as picture, pytest.raises(OSError, match="truncated"):
        invert(picture)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: image.resize("photo.png", 9), "not str; image.read"),
        (lambda x: image.resize(da.from_array(x), 9), "map_tiles"),
        (lambda x: image.flip_left_right(jitgraph.Variable(x)), "read_value"),
        (lambda x: image.box_blur(np.ma.masked_less(x, 9)), "filled"),
        (lambda x: image.pad(x, (1, -1)), "must not be negative"),
        (lambda x: image.letterbox(x, 9, fill="white"), "such as .255, 255, 255., not 'white'"),
        (lambda x: image.alpha_composite(x, "white"), "such as .255, 255, 255., not 'white'"),
    ],
)
@pytest.mark.filterwarnings("ignore::jitgraph.PlainWarning")
def test_a_mistake_names_its_remedy(noise, call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(noise(5, 7, 4))


def test_transforms_pickle_by_name():
    assert pickle.loads(pickle.dumps(image.resize)) is image.resize


def test_tensorflows_names_are_here_too():
    from jitgraph.graph import image_ops

    assert image.per_image_standardization is image_ops.per_image_standardization
    with pytest.raises(AttributeError, match="sharpen"):
        _ = image.sharpen


def test_the_transforms_need_neither_pillow_nor_the_graph_api():
    program = "import sys, jitgraph.image; assert not {'PIL', 'jitgraph.graph', 'numba'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True, cwd=Path(jitgraph.__file__).parents[1])

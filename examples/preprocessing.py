"""Prepare photographs of any size for an ImageNet network, with one pass over each.

python examples/preprocessing.py [PHOTO...]
"""

import sys

import numpy as np

import jitgraph
from jitgraph import image
from jitgraph.image.demo import sample_photograph

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@jitgraph.function(strict=True)
def preprocess(photo):
    """Only the pixels that survive the crop are resized."""
    height, width = photo.shape[:2]
    scale = 256 / min(height, width)
    small = image.resize(photo, (round(height * scale), round(width * scale)))
    return image.normalize(image.center_crop(small, 224), MEAN, STD)


if __name__ == "__main__":
    paths = sys.argv[1:] or sorted(sample_photograph().parent.glob("*.jpg"))
    batch = np.stack([preprocess(image.read(path, rgb=True)) for path in paths])
    print(f"{batch.dtype} batch of shape {batch.shape}; channel means {batch.mean(axis=(0, 2, 3)).round(2)}")

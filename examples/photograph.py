"""Turn a photograph into an inked poster, and see how the steps were fused.

python examples/photograph.py [PHOTO]
"""

import sys

import numpy as np

import jitgraph
from jitgraph import image
from jitgraph.image.demo import sample_photograph


@jitgraph.function(strict=True)
def poster(photo):
    smooth = image.gaussian_blur(image.convert(photo, np.float32), sigma=1.0)
    flat = np.round(image.saturation(smooth, 1.5) * 5) / 5  # your own arithmetic fuses with the transforms
    ink = np.clip(1.3 - 2 * image.sobel(image.rgb_to_gray(smooth)), 0, 1)
    return image.convert(flat * ink[..., None], np.uint8)


if __name__ == "__main__":
    photo = image.read(sys.argv[1] if len(sys.argv) > 1 else sample_photograph().with_name("astronaut.png"), rgb=True)
    print(poster.explain(photo))
    image.write("poster.png", poster(photo))
    print("wrote poster.png")

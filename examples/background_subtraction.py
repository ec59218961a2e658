"""Find what moves in a video, with a running average of the background kept in a `Variable`.

The frames are generated: a bright square crosses a noisy, still scene.
"""

import numpy as np

import jitgraph
from jitgraph import image

HEIGHT, WIDTH, SIDE = 360, 640, 40


class MotionDetector:
    def __init__(self, first_frame):
        self.background = jitgraph.Variable(image.rgb_to_gray(first_frame).astype(np.float32))

    @jitgraph.function(strict=True)
    def step(self, frame):
        """The mask of moving pixels. The background learns from the others, once the call has succeeded."""
        change = image.rgb_to_gray(frame).astype(np.float32) - self.background
        moving = np.abs(image.box_blur(change, 3)) > 25
        self.background.assign_add(np.where(moving, 0, 0.05 * change))
        return image.dilate(image.erode(moving))


def video(frames):
    """The empty scene, then the frames with the square."""
    rng = np.random.default_rng(0)
    scene = rng.integers(40, 120, (HEIGHT, WIDTH, 3), np.uint8)
    yield scene
    for number in range(frames):
        frame = scene + rng.integers(0, 10, scene.shape, np.uint8)
        frame[160 : 160 + SIDE, 20 * number : 20 * number + SIDE] = 240
        yield frame


if __name__ == "__main__":
    frames = video(30)
    detector = MotionDetector(next(frames))
    for number, frame in enumerate(frames):
        rows, columns = np.nonzero(detector.step(frame))
        if number % 10 == 5:
            print(f"frame {number}: {rows.size} pixels move, around row {rows.mean():.0f}, column {columns.mean():.0f}")

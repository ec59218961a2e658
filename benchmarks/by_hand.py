"""The workloads that OpenCV and numexpr can do, written as their users would. Each takes the library first."""

import numpy as np

from benchmarks.workloads import MEAN, SEPIA, STD

BINOMIAL = np.array([1, 4, 6, 4, 1], np.float32) / 16


def blurred(cv2, image):
    return cv2.GaussianBlur(image, (5, 5), 0, borderType=cv2.BORDER_REPLICATE)


def sobel(cv2, gray):
    return [cv2.Sobel(gray, cv2.CV_32F, dx, 1 - dx, borderType=cv2.BORDER_REPLICATE) for dx in (1, 0)]


def batch_normalize(cv2, batch):
    settings = cv2.dnn.Image2BlobParams()
    settings.mean, settings.scalefactor = tuple(MEAN.astype(float) * 255), tuple(1 / (STD.astype(float) * 255))
    return cv2.dnn.blobFromImagesWithParams([cv2.flip(image[16:-16, 16:-16], 1) for image in batch], settings)


def alpha_blend(cv2, top, bottom):
    alpha = cv2.multiply(cv2.extractChannel(top, 3), 1 / 255, dtype=cv2.CV_32F)
    return cv2.blendLinear(cv2.cvtColor(top, cv2.COLOR_RGBA2RGB), bottom, alpha, 1 - alpha)


def auto_contrast(cv2, image):
    return cv2.merge([cv2.normalize(plane, None, 0, 255, cv2.NORM_MINMAX) for plane in cv2.split(image)])


def edges(cv2, image):
    gray = cv2.cvtColor(image.astype(np.float32), cv2.COLOR_RGB2GRAY)
    return cv2.convertScaleAbs(cv2.magnitude(*sobel(cv2, blurred(cv2, gray))))


def harris(cv2, gray):
    return cv2.cornerHarris(gray, 3, 3, 0.04)[2:-2, 2:-2] * 12.0**4


def letterbox(cv2, image):
    rows = image.shape[0] * 640 // image.shape[1]
    top = (640 - rows) // 2
    boxed = cv2.copyMakeBorder(cv2.resize(image, (640, rows)), top, 640 - rows - top, 0, 0, 0, value=(114,) * 3)
    return cv2.dnn.blobFromImage(boxed, 1 / 255, swapRB=True)[0]


def heat_steps(cv2, u):
    kernel = np.array([[0, 0.2, 0], [0.2, 0.2, 0.2], [0, 0.2, 0]], np.float32)
    for _ in range(4):
        u = cv2.filter2D(u, -1, kernel, borderType=cv2.BORDER_CONSTANT)
    return u


def game_of_life(cv2, cells):
    weights = np.array([[2, 2, 2], [2, 1, 2], [2, 2, 2]], np.float32)
    score = cv2.filter2D(cv2.copyMakeBorder(cells, 1, 1, 1, 1, cv2.BORDER_WRAP), -1, weights)[1:-1, 1:-1]
    return cv2.LUT(score, np.isin(np.arange(256), (5, 6, 7)).astype(np.uint8))


def polynomial(numexpr, a, b, c):
    return numexpr.evaluate("0.25 * a**3 + 0.75 * b**2 - 1.5 * a * c + abs(b - c) - 2", {"a": a, "b": b, "c": c})


def haversine(numexpr, *angles):
    formula = "sin((c - a) / 2) ** 2 + cos(a) * cos(c) * sin((d - b) / 2) ** 2"
    half = numexpr.evaluate(formula, dict(zip("abcd", angles)))
    return numexpr.evaluate("2 * 6371 * arctan2(sqrt(h), sqrt(1 - h))", {"h": half})


def softmax(numexpr, x):
    e = numexpr.evaluate("exp(x - top)", {"x": x, "top": x.max(axis=-1, keepdims=True)})
    return numexpr.evaluate("e / total", {"e": e, "total": e.sum(axis=-1, keepdims=True)})


JOBS = {
    "cv2": {
        "grayscale": lambda cv2, image: cv2.cvtColor(image, cv2.COLOR_RGB2GRAY),
        "sepia": lambda cv2, image: cv2.transform(image, SEPIA.T),
        "rgb_to_hsv": lambda cv2, image: cv2.cvtColor(
            cv2.multiply(image, (1 / 255,) * 3, dtype=cv2.CV_32F), cv2.COLOR_RGB2HSV
        ),
        "gaussian_blur": blurred,
        "unsharp_mask": lambda cv2, image: cv2.addWeighted(image, 2.5, blurred(cv2, image), -1.5, 0),
    }
    | {
        job.__name__: job
        for job in (batch_normalize, alpha_blend, auto_contrast, edges, harris, letterbox, heat_steps, game_of_life)
    },
    "numexpr": {job.__name__: job for job in (polynomial, haversine, softmax)},
}

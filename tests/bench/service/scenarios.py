"""Requests like those of gridsnip-load, for the peers that it cannot drive."""

from dataclasses import dataclass

import cv2
import numpy as np

JPEG_QUALITY = 70


@dataclass(frozen=True)
class Scenario:
    clients: int
    source: tuple[int, int]
    regions: int
    widths: tuple[int, int]
    heights: tuple[int, int]
    tilt: float
    crop: tuple[int, int]
    kind: str = "quads"
    inputs: str = "inline"
    # The mean and the deviation of a float16 output. Without them it is uint8.
    normalise: tuple[float, float] | None = None
    jpeg: bool = False


PAGE = ((1754, 1240), 100, (100, 500), (18, 40), 0.05, (48, 320))
FRAME = ((1080, 1920), 8, (60, 250), (60, 250), 0.5, (112, 112))
SCENARIOS = {
    "small": Scenario(32, (32, 32), 1, (8, 24), (8, 24), 0.05, (16, 16), inputs="resident"),
    "faces": Scenario(32, *FRAME, "matrices", "resident", normalise=(127.5, 127.5)),
    "pages": Scenario(8, *PAGE),
    "pages-jpeg": Scenario(32, *PAGE, jpeg=True),
}


@dataclass
class Problem:
    scenario: Scenario
    # [H,W,3], or the bytes of a JPEG file.
    source: np.ndarray
    regions: np.ndarray

    def crops_in(self, data, channels_last=False):
        """The bytes of an answer as [N,3,H,W]."""
        values = np.frombuffer(data, np.float16 if self.scenario.normalise else np.uint8)
        if channels_last:
            return values.reshape(len(self.regions), *self.scenario.crop, 3).transpose(0, 3, 1, 2)
        return values.reshape(len(self.regions), 3, *self.scenario.crop)


def draw_source(scenario, random):
    """Dark specks on light ground, which as a JPEG is as large as a scanned page."""
    height, width = scenario.source
    specks = (height // 3 + 1, width // 3 + 1)
    levels = np.where(random.random(specks) < 1 / 8, 40, 220) + random.integers(16, size=specks)
    pixels = np.uint8(levels[..., None] - [0, 12, 24])
    pixels = np.ascontiguousarray(pixels.repeat(3, 0).repeat(3, 1)[:height, :width])
    if scenario.jpeg:
        return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].ravel()
    return pixels


def draw_region(scenario, random):
    size = random.uniform(*scenario.widths), random.uniform(*scenario.heights)
    degrees = np.degrees(random.uniform(-scenario.tilt, scenario.tilt))
    # OpenCV starts at the bottom left.
    quad = np.roll(cv2.boxPoints(((0, 0), size, degrees)), -1, 0)
    margin = quad.max(0) + 1
    quad += random.uniform(margin, scenario.source[::-1] - margin)
    if scenario.kind == "quads":
        return quad
    height, width = scenario.crop
    return cv2.getAffineTransform(
        quad[:3] - 0.5, np.float32([[0, 0], [width, 0], [width, height]]) - 0.5
    )


def draw_problem(scenario, seed):
    """The same seed gives the same source, whatever the number of regions."""
    random = np.random.default_rng(seed)
    source = draw_source(scenario, random)
    regions = [draw_region(scenario, random) for _ in range(scenario.regions)]
    return Problem(scenario, source, np.stack(regions))

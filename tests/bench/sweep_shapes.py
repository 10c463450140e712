"""Shapes that nobody tuned for. Each follows from the seed, its number and the bound on work."""

import math
from dataclasses import dataclass, replace

import numpy as np

KINDS = ["boxes", "rotated_boxes", "quads", "affine", "perspective", "grid", "points"]
FILTERS = ["nearest", "bilinear", "bicubic"]
PADDINGS = ["zeros", "border", "reflection", "cutoff", "roi"]
LAYOUTS = ["nchw", "nhwc"]
TYPES = ["uint8", "uint16", "float16", "bfloat16", "float32", "float64"]
MOST_SIDE = 4096


@dataclass(frozen=True)
class Shape:
    kind: str = "quads"
    sources: int = 1
    regions_each: int = 1
    channels: int = 3
    height: int = 16
    width: int = 16
    # Source pixels for each pixel of a crop, at most.
    step: float = 1
    # How many regions fit side by side in a source, each way.
    room: float = 16
    tilt: float = 0.1
    overhanging: bool = False
    samples: int = 1
    filter: str = "bilinear"
    padding: str = "border"
    layout: str = "nhwc"
    output_layout: str = "nchw"
    type: str = "uint8"
    # The type of a normalised output. Without one, the output has the sources' type.
    normalised: str | None = None

    @property
    def regions(self):
        return self.sources * self.regions_each

    @property
    def source_size(self):
        """With the margin of `tilted_frames`."""
        sides = np.array([self.height, self.width]) * self.step
        return tuple(math.ceil(side) + 9 for side in (sides + self.tilt * sides[::-1]) * self.room)

    def __str__(self):
        height, width = self.source_size
        output = f"normalised {self.normalised} " if self.normalised else ""
        return (
            f"{self.regions} {'overhanging ' * self.overhanging}{self.kind} of "
            f"{self.sources}x{self.channels}x{height}x{width} {self.type} {self.layout} to "
            f"{self.height}x{self.width} {output}{self.output_layout}, step {self.step:.2g}, "
            f"{f'{self.samples}x{self.samples} ' * (self.samples > 1)}{self.filter}, {self.padding}"
        )


def draw_shape(seed, number, work):
    random = np.random.default_rng([seed, number])

    def between(least, most):
        return math.exp(random.uniform(math.log(least), math.log(most)))

    def one_of(choices):
        return choices[random.integers(len(choices))]

    kind = KINDS[number % len(KINDS)]
    regions = round(between(1, 100_000))
    sources = min(regions, round(between(1, 32)))
    shape = Shape(
        kind=kind,
        sources=sources,
        regions_each=regions // sources,
        # Pictures, any number, and one past a power of two.
        channels=one_of(
            [one_of([1, 3, 3, 4]), round(between(1, 1025)), 2 ** one_of(range(11)) + 1]
        ),
        height=round(between(1, 256)),
        width=round(between(1, 512)),
        step=between(1 / 16, 16),
        room=between(1, 64),
        tilt=0 if kind == "boxes" else between(0.02, 1),
        overhanging=one_of([False, False, True]),
        samples=1 if kind in ("grid", "points") else one_of([1, 1, 1, 1, 2, 3]),
        filter=one_of(FILTERS),
        padding=one_of(PADDINGS),
        layout=one_of(LAYOUTS),
        output_layout=one_of(LAYOUTS),
        type=one_of(TYPES),
        normalised=one_of([None, None, None, None, "float16", "float32"]),
    )
    if kind == "points":
        shape = replace(shape, height=1, width=1, room=between(8, 1024), output_layout="nhwc")
    return bounded(shape, work, one_of)


def bounded(shape, work, one_of):
    """Halves sizes at random until neither the samples nor the sources have over `work` values."""
    while True:
        # With few channels, the coordinates are most of the work.
        samples = shape.regions * shape.height * shape.width * shape.samples**2
        values = shape.sources * shape.channels * math.prod(shape.source_size)
        if samples * max(shape.channels, 4) > work:
            names = ["height", "width", "regions_each", "sources"]
        elif values > work or max(shape.source_size) > MOST_SIDE:
            names = ["height", "width", "room", "sources"]
        else:
            return shape
        names = [name for name in names if getattr(shape, name) > 1] or ["channels"]
        name = one_of(names)
        if getattr(shape, name) == 1:
            return shape
        shape = replace(shape, **{name: math.ceil(getattr(shape, name) / 2)})

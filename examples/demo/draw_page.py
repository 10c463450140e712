"""Draws page.png, a page of tilted text lines, and writes their corners to quads.txt.

Needs Pillow and the DejaVu fonts. Both files are committed, so the demo itself needs neither.
"""

import math
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

PAGE_SIZE = (640, 440)
OVERSAMPLING = 3
PAPER = (251, 248, 241)
INK = (30, 34, 44)


class Line(NamedTuple):
    text: str
    font: str
    height: int
    centre: tuple[int, int]
    degrees_clockwise: float


LINES = [
    Line("Every line, upright", "DejaVuSerif-Bold", 54, (236, 58), -5),
    Line("A detector finds your text,", "DejaVuSerif", 38, (356, 130), 4),
    Line("tilted, sideways", "DejaVuSansCondensed", 44, (592, 232), 82),
    Line("or upside down.", "DejaVuSerif-Italic", 40, (146, 190), 189),
    Line("Many callers share", "DejaVuSans", 40, (412, 222), -12),
    Line("one kernel launch", "DejaVuSans-Bold", 38, (166, 290), 10),
    Line("on a GPU,", "DejaVuSansMono", 44, (448, 320), -20),
    Line("or SIMD on a CPU.", "DejaVuSerif", 42, (220, 384), 4),
]


def draw(page: Image.Image, line: Line) -> list[float]:
    """Draws on the oversampled page, and returns the line's quad in pixels of the final one."""
    height = line.height * OVERSAMPLING
    font = ImageFont.truetype(f"{line.font}.ttf", round(0.68 * height))
    width = round(font.getlength(line.text) + 0.5 * height)
    mask = Image.new("L", (width, height))
    middle = (width / 2, height / 2)
    ImageDraw.Draw(mask).text(middle, line.text, 255, font, anchor="mm")
    mask = mask.rotate(-line.degrees_clockwise, Image.Resampling.BICUBIC, expand=True)
    x, y = (value * OVERSAMPLING for value in line.centre)
    page.paste(INK, (x - mask.width // 2, y - mask.height // 2), mask)

    angle = math.radians(line.degrees_clockwise)
    quad = []
    for across, down in [(-1, -1), (1, -1), (1, 1), (-1, 1)]:
        dx, dy = across * width / 2, down * height / 2
        quad.append((x + dx * math.cos(angle) - dy * math.sin(angle)) / OVERSAMPLING)
        quad.append((y + dx * math.sin(angle) + dy * math.cos(angle)) / OVERSAMPLING)
    return quad


def main() -> None:
    folder = Path(__file__).parent
    width, height = PAGE_SIZE
    page = Image.new("RGB", (width * OVERSAMPLING, height * OVERSAMPLING), PAPER)
    with (folder / "quads.txt").open("w") as quads:
        print("x1,y1,x2,y2,x3,y3,x4,y4,text", file=quads)
        for line in LINES:
            corners = (f"{value:.1f}" for value in draw(page, line))
            print(*corners, line.text, sep=",", file=quads)
    page = page.resize(PAGE_SIZE, Image.Resampling.BOX)
    page.quantize(16).save(folder / "page.png", optimize=True)


if __name__ == "__main__":
    main()

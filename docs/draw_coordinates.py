"""Draws coordinates.svg. Each dot is where a running server took a sample."""

import argparse
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gridsnip
import numpy as np

WIDTH, HEIGHT = 6, 4
CROP = 2, 3
# The figure's units for a pixel, and for a panel.
CELL, PANEL_WIDTH, PANEL_HEIGHT = 38, 296, 236
BLUE, ORANGE, GREY = "#0b62c4", "#d9480f", "#59636e"

# Where each label stands, in pixels, along x and along y.
Ticks = list[dict[float, int]]
EDGES: Ticks = [{i: i for i in range(side + 1)} for side in (WIDTH, HEIGHT)]
CENTRES: Ticks = [{i + 0.5: i for i in range(side)} for side in (WIDTH, HEIGHT)]


def unit_ticks(inset: float) -> Ticks:
    return [{inset: -1, side / 2: 0, side - inset: 1} for side in (WIDTH, HEIGHT)]


@dataclass
class Panel:
    title: str
    caption: str
    ticks: Ticks
    call: dict[str, Any]
    outline: Iterable[Iterable[float]] = ()
    notes: dict[tuple[float, float], str] = field(default_factory=dict)


def panels() -> list[Panel]:
    box = [[1, 1], [4, 1], [4, 3], [1, 3]]
    cos, sin = np.cos(np.radians(20)), np.sin(np.radians(20))
    turned = np.array([[-2, -1], [2, -1], [2, 1], [-2, 1]]) @ [[cos, sin], [-sin, cos]] + [3, 2]
    quad: list[list[float]] = [[1, 0.5], [5, 1], [5.5, 3.5], [0.5, 3]]
    corners = {(0.7, 0.4): "0", (5.3, 0.75): "1", (5.75, 3.7): "2", (0.28, 3.3): "3"}
    grid = [[[[x, y] for x in (-0.5, 0, 0.5)] for y in (-0.5, 0.5)]]
    grid_caption = "x = -0.5, 0, 0.5 and y = -0.5, 0.5"
    return [
        Panel(
            "boxes",
            "[1, 1, 4, 3]: integers are pixel edges",
            EDGES,
            {"boxes": [[1, 1, 4, 3]], "size": CROP},
            box,
        ),
        Panel(
            "rotated_boxes",
            "[3, 2, 4, 2, 20]: 20° clockwise",
            EDGES,
            {"rotated_boxes": [[3, 2, 4, 2, 20]], "size": CROP},
            turned,
        ),
        Panel(
            "quads",
            "Corner 0 is the crop's top-left",
            EDGES,
            {"quads": [quad], "size": CROP},
            quad,
            corners,
        ),
        Panel(
            "matrices",
            "[[1, 0, -1], [0, 1, -1]]: integers are centres",
            CENTRES,
            {"matrices": [[[1, 0, -1], [0, 1, -1]]], "size": CROP},
            box,
        ),
        Panel("grid, points", grid_caption, unit_ticks(0), {"grid": grid}),
        Panel(
            "with align_corners",
            grid_caption,
            unit_ticks(0.5),
            {"grid": grid, "align_corners": True},
        ),
    ]


def text(x: float, y: float, words: object, style: str = f'fill="{GREY}"') -> str:
    return f'<text x="{x * CELL:.1f}" y="{y * CELL + 4:.1f}" {style}>{words}</text>'


def draw(client: gridsnip.Client, panel: Panel) -> Iterable[str]:
    yield text(WIDTH / 2, -0.95, panel.title, 'font-size="14" font-weight="bold"')
    yield text(WIDTH / 2, HEIGHT + 0.42, panel.caption)
    lines = [f"M{x * CELL} 0v{HEIGHT * CELL}" for x in range(WIDTH + 1)]
    lines += [f"M0 {y * CELL}h{WIDTH * CELL}" for y in range(HEIGHT + 1)]
    yield f'<path d="{"".join(lines)}" stroke="#c8ced4"/>'
    across, down = panel.ticks
    marks = [f"M{x * CELL} 0v-5" for x in across] + [f"M0 {y * CELL}h-5" for y in down]
    yield f'<path d="{"".join(marks)}" stroke="{GREY}"/>'
    yield from (text(x, -0.35, label) for x, label in across.items())
    yield from (text(-0.38, y, label) for y, label in down.items())

    if points := " ".join(f"{x * CELL:.1f},{y * CELL:.1f}" for x, y in panel.outline):
        yield f'<polygon points="{points}" fill="{BLUE}" fill-opacity="0.1" stroke="{BLUE}"/>'
    yield from (text(x, y, note, f'fill="{BLUE}"') for (x, y), note in panel.notes.items())

    # Each pixel holds its own centre, so a bilinear sample holds the place where it was taken.
    centres = np.dstack(np.meshgrid(np.arange(WIDTH), np.arange(HEIGHT))) + 0.5
    places = client.sample(centres, layout="nhwc", **panel.call).output.reshape(-1, 2) * CELL
    for i, (x, y) in enumerate(places):
        yield f'<circle cx="{x:.1f}" cy="{y:.1f}" r="4" fill="{BLUE if i else ORANGE}"/>'


def figure(client: gridsnip.Client) -> str:
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{3 * PANEL_WIDTH}" '
        f'height="{2 * PANEL_HEIGHT}" font-family="sans-serif" font-size="12" '
        'text-anchor="middle">',
        '<rect width="100%" height="100%" fill="white"/>',
    ]
    for i, panel in enumerate(panels()):
        row, column = divmod(i, 3)
        corner = f"{column * PANEL_WIDTH + 38} {row * PANEL_HEIGHT + 54}"
        parts += [f'<g transform="translate({corner})">', *draw(client, panel), "</g>"]
    return "\n".join([*parts, "</svg>\n"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", default="127.0.0.1:50051")
    drawn = figure(gridsnip.Client(parser.parse_args().server))
    Path(__file__).with_name("coordinates.svg").write_text(drawn, encoding="utf-8")

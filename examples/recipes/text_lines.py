"""Text lines for a PaddleOCR-style recogniser, in place of a warp and a resize for each line."""

import argparse
from pathlib import Path

import gridsnip
import numpy as np
from numpy.typing import ArrayLike, NDArray


def text_lines(
    client: gridsnip.Client, page: Path | NDArray[np.uint8], quads: ArrayLike, width: int = 320
) -> gridsnip.Crops:
    """float32 [N,3,48,width] in BGR, from a file or from an image as cv2.imread gives it."""
    corners = np.reshape(quads, (-1, 4, 2))
    # OpenCV puts a quad's first corner on a pixel's centre, in the page and in the crop alike.
    edges = corners[:, [1, 3]] - corners[:, :1]
    directions = edges / np.linalg.norm(edges, axis=2, keepdims=True).clip(min=1)
    return client.sample(
        page,
        color="bgr",
        quads=corners + (1 - directions.sum(1, keepdims=True)) / 2,
        turn_ratio=1.5,
        height=48,
        max_width=width,
        padded_width=width,
        mean=127.5,
        std=127.5,
        output_layout="nchw",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", default="127.0.0.1:50051")
    demo = Path(__file__).parents[1] / "demo"
    corners = np.loadtxt(demo / "quads.txt", delimiter=",", skiprows=1, usecols=range(8))
    with gridsnip.Client(parser.parse_args().server) as client:
        lines = text_lines(client, demo / "page.png", corners)
    print(lines.output.shape, "with valid widths", lines.widths)


if __name__ == "__main__":
    main()

"""Aligned faces for an InsightFace-style recogniser, in place of a cv2.warpAffine for each face."""

import argparse
from collections.abc import Sequence

import gridsnip
import numpy as np
from numpy.typing import ArrayLike, NDArray


def aligned_faces(
    client: gridsnip.Client, frames: Sequence[NDArray[np.uint8]], matrices: Sequence[ArrayLike]
) -> NDArray[np.float32]:
    """float32 [N,3,112,112] in RGB, from BGR frames and each frame's [n,2,3] matrices."""
    return client.sample(
        frames,
        matrices=matrices,
        size=(112, 112),
        channel_order=[2, 1, 0],
        mean=127.5,
        std=127.5,
        output_layout="nchw",
    ).output


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", default="127.0.0.1:50051")
    random = np.random.default_rng(0)
    sizes = [(480, 640), (720, 1280)]
    frames = [random.integers(256, size=(h, w, 3), dtype=np.uint8) for h, w in sizes]
    # A detector's landmarks give these, through cv2.estimateAffinePartial2D or scikit-image.
    upright = [[0.8, 0.0, -100], [0.0, 0.8, -60]]
    tilted = [[0.6, 0.2, -190], [-0.2, 0.6, 10]]
    with gridsnip.Client(parser.parse_args().server) as client:
        print(aligned_faces(client, frames, [[upright, tilted], [tilted]]).shape)


if __name__ == "__main__":
    main()

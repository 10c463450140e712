"""Voxel coordinates [N,4], batch first, and the spatial shape that holds them."""

import numpy as np
from case import SKEWED_COUNTS

LIDAR_SHAPE = [41, 1024, 1024]


def scattered(random, count, filled, batch=0):
    """In a cube of which this share is filled, in random order."""
    side = int(np.ceil((count / filled) ** (1 / 3)))
    cells = np.unravel_index(random.choice(side**3, count, replace=False), (side,) * 3)
    return np.column_stack([np.full(count, batch), *cells])


def sweep(random, batch):
    """64 beams against the ground and walls, in cells of 0.2 by 0.1 by 0.1 m, in the order met."""
    azimuth = np.linspace(0, 2 * np.pi, 2048, endpoint=False)[:, None]
    slope = np.tan(np.radians(np.linspace(-24.8, 2, 64)))
    facing = (np.floor(azimuth / (np.pi / 16)) + 0.5) * (np.pi / 16)
    wall = np.repeat(random.uniform(6, 48, 32), 64)[:, None] / np.cos(azimuth - facing)
    ground = np.where(slope < 0, -1.7 / slope, np.inf)
    reach = np.minimum(wall, ground) + random.normal(0, 0.02, (2048, 64))
    points = np.stack([reach * slope, reach * np.sin(azimuth), reach * np.cos(azimuth)], -1)
    cells = ((points.reshape(-1, 3) + [3, 51.2, 51.2]) / [0.2, 0.1, 0.1]).astype(int)
    keys = np.ravel_multi_index(cells.T, LIDAR_SHAPE)
    cells = cells[np.sort(np.unique(keys, return_index=True)[1])]
    return np.column_stack([np.full(len(cells), batch), cells])


def voxel_scene(random, form, count):
    if form == "lidar":
        sweeps = []
        while sum(map(len, sweeps)) < count:
            sweeps.append(sweep(random, len(sweeps)))
        return np.concatenate(sweeps)[:count], LIDAR_SHAPE
    if form == "skewed":
        # From nearly solid to nearly isolated.
        sizes = np.array(SKEWED_COUNTS) * count // sum(SKEWED_COUNTS)
        shares = np.geomspace(1, 0.04, len(sizes))
        parts = [scattered(random, sizes[i], shares[i], i) for i in range(len(sizes))]
        voxels = np.concatenate(parts)
    else:
        # About 9 of 27 taps are filled.
        voxels = scattered(random, count, 0.32)
    return voxels, (voxels[:, 1:].max(0) + 1).tolist()

"""Random sources and regions of a shape, and our call on them."""

import numpy as np
import torch
from case import tilted_frames

MEAN, STD = 100.0, 50.0


def draw_maps(random, shape):
    """Matrices [N,3,3] from the unit square to each region, in the source's pixels."""
    count, size = shape.regions, np.array(shape.source_size)
    sides = np.array([shape.height, shape.width]) * shape.step
    heights, widths = sides[:, None] * random.uniform(0.7, 1, (2, count))
    beyond = (sides / 4 + 4) * shape.overhanging
    corners = tilted_frames(random, size + 2 * beyond, widths, heights, shape.tilt) - beyond[::-1]
    origin, right, _, below = np.moveaxis(corners, 1, 0)
    maps = np.tile(np.eye(3), (count, 1, 1))
    maps[:, :2] = np.stack([right - origin, below - origin, origin], -1)
    if shape.kind in ("quads", "perspective", "grid"):
        # It shrinks the square towards its origin, so that a region stays inside its frame.
        keystone = np.tile(np.eye(3), (count, 1, 1))
        keystone[:, 2, :2] = random.uniform(0, 0.2, (count, 2))
        maps = maps @ keystone
    return maps


def projected(maps, u, v):
    """Tensors [N,3,3], [H,W] and [H,W] give x and y as [N,H,W,2]."""
    points = torch.einsum("nij,hwj->nhwi", maps, torch.stack([u, v, torch.ones_like(u)], -1))
    return points[..., :2] / points[..., 2:]


class Inputs:
    def __init__(self, setting, shape):
        self.setting, self.shape = setting, shape
        self.type = getattr(torch, shape.type)
        self.output_type = getattr(torch, shape.normalised or shape.type)
        self.real = torch.float64 if shape.type == "float64" else torch.float32
        sizes = {"n": shape.sources, "c": shape.channels}
        sizes["h"], sizes["w"] = shape.source_size
        stored = [sizes[axis] for axis in shape.layout]
        self.images = torch.randint(256, stored, dtype=torch.uint8, device=setting.device)
        self.images = self.images.to(self.type)
        self.planes = self.images.permute([shape.layout.index(axis) for axis in "nchw"])
        self.maps = draw_maps(setting.random, shape)
        self.indices = np.repeat(range(shape.sources), shape.regions_each)

    def positions(self):
        """Of every sample in pixels, as float64 [N,H,W,2]."""
        sides = self.shape.height * self.shape.samples, self.shape.width * self.shape.samples
        centres = [self.setting.tensor((np.arange(n) + 0.5) / n, torch.float64) for n in sides]
        v, u = torch.meshgrid(centres, indexing="ij")
        return projected(self.setting.tensor(self.maps, torch.float64), u, v)

    def grid(self, positions):
        size = positions.new_tensor(self.shape.source_size[::-1])
        return (2 * positions / size - 1).to(self.real).contiguous()

    def matrices(self, samples=1):
        """From source to crop, with pixel centres on integers."""
        half = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
        crop = np.diag([self.shape.width * samples, self.shape.height * samples, 1])
        matrices = np.linalg.inv(half) @ crop @ np.linalg.inv(self.maps) @ half
        return matrices if self.shape.kind in ("quads", "perspective") else matrices[:, :2]

    def regions(self):
        kind = self.shape.kind
        if kind in ("grid", "points"):
            grid = self.grid(self.positions())
            return grid if kind == "grid" else grid.view(-1, 2)
        if kind in ("affine", "perspective"):
            return self.matrices()
        u, v = torch.tensor([[[0, 1, 1, 0]], [[0, 0, 1, 1]]], dtype=torch.float64)
        quads = projected(torch.from_numpy(self.maps), u, v)[:, 0].numpy()
        if kind == "rotated_boxes":
            sides = np.linalg.norm(self.maps[:, :2, :2], axis=1)
            degrees = np.degrees(np.arctan2(self.maps[:, 1, 0], self.maps[:, 0, 0]))
            return np.column_stack([quads.mean(1), sides, degrees])
        return quads if kind == "quads" else quads[:, ::2].reshape(-1, 4)

    def our_call(self, apart=False):
        """With `apart`, each source is a tensor of its own."""
        # Found only once the build's folder is on the path.
        from gridsnip_torch import Cropper

        shape = self.shape
        options = {"layout": shape.layout, "filter": shape.filter, "padding": shape.padding}
        if shape.normalised:
            options |= {"mean": [MEAN], "std": [STD], "dtype": self.output_type}
        if shape.kind not in ("grid", "points"):
            options |= {"size": (shape.height, shape.width), "samples": shape.samples}
        if shape.kind == "points":
            # The host needs these.
            indices, counts = None, torch.full([shape.sources], shape.regions_each)
        else:
            indices, counts = self.setting.tensor(self.indices, torch.int64), None
            options["output_layout"] = shape.output_layout
        kind = "matrices" if shape.kind in ("affine", "perspective") else shape.kind
        cropper = Cropper(kind, **options)
        images = list(self.images) if apart else self.images
        regions = self.setting.tensor(self.regions(), self.real).contiguous()
        return lambda: cropper(images, regions, indices, counts)

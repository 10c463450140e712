"""NPP, and a baseline in the manner of NVIDIA's indirect_grid_sample, through gpu_peers.cu."""

import ctypes

import numpy as np
import torch

NPP_FILTERS = {"nearest": 1, "bilinear": 2, "bicubic": 4}


class Size(ctypes.Structure):
    _fields_ = [("width", ctypes.c_int), ("height", ctypes.c_int)]


def pointer(tensor):
    return ctypes.c_void_p(tensor.data_ptr())


class GpuPeers:
    def __init__(self, library):
        self.library = ctypes.CDLL(str(library))

    def call(self, name, *arguments):
        status = getattr(self.library, name)(*arguments)
        if status != 0:
            raise RuntimeError(f"{name} returned {status}")

    def npp_warp(self, images, indices, matrices, size, filter):
        """A function giving [N,H,W,3]. The matrices and NPP's lists are on the GPU beforehand."""
        crops = images[0].new_empty((len(indices), *size, 3))
        coefficients = torch.from_numpy(matrices).cuda()
        item = np.dtype(
            [
                ("source", "u8"),
                ("source_step", "i4"),
                ("crop", "u8"),
                ("crop_step", "i4"),
                ("matrix", "u8"),
                ("scratch", "f8", matrices.shape[1:]),
            ],
            align=True,
        )
        # One call takes sources of one size.
        by_size = {}
        for index, crop, matrix in zip(indices, crops, coefficients, strict=True):
            image = images[index]
            steps = [one.stride(0) * one.element_size() for one in (image, crop)]
            row = (image.data_ptr(), steps[0], crop.data_ptr(), steps[1], matrix.data_ptr(), 0)
            by_size.setdefault(image.shape[:2], []).append(row)
        batches = []
        for shape, rows in by_size.items():
            batch = torch.from_numpy(np.array(rows, item).view("u1")).cuda()
            # The list points into `coefficients`, which must live as long.
            batches.append((Size(*shape[::-1]), batch, len(rows), coefficients))
        perspective, crop_size = matrices.shape[1] == 3, Size(*size[::-1])
        choices = (perspective, crops.is_floating_point(), NPP_FILTERS[filter])

        def warp():
            for source, batch, count, _ in batches:
                self.call("NppWarp", *choices, source, crop_size, pointer(batch), count)
            return crops

        def warp_one():
            image = (pointer(images[0]), batches[0][0])
            self.call("NppWarpOne", perspective, *image, pointer(crops), crop_size, matrices.ctypes)
            return crops

        return warp if len(indices) > 1 else warp_one

    def normalised(self, warp, size, widths, mean, std):
        """Follows a warp of bytes with one kernel that gives float16 [N,3,H,W]."""
        planes = torch.empty((len(widths), 3, *size), dtype=torch.float16, device="cuda")
        widths = torch.tensor(widths, dtype=torch.int32, device="cuda")
        rule = (ctypes.c_float * 6)(*(1 / np.array(std)), *(-np.array(mean) / std))
        crop = Size(*size[::-1])

        def run():
            buffers = map(pointer, (warp(), planes, widths))
            self.call("Normalise", *buffers, crop, len(planes), rule)
            return planes

        return run

    def baseline_grid_sample(self, features, grids, indices):
        _, channels, height, width = features.shape
        regions, rows, columns, _ = grids.shape
        output = features.new_empty((regions, channels, rows, columns))
        buffers = map(pointer, (features, grids, indices, output))
        sizes = (Size(width, height), channels, regions, rows * columns)
        self.call("BaselineGridSample", *buffers, *sizes)
        return output

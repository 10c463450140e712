"""Cropping as it is done with OpenCV: a warp for each region. Crops stay channels-last."""

import functools

import cv2
import numpy as np


@functools.cache
def normalised_levels(mean, deviation):
    return np.float16((np.arange(256) - mean) / deviation).view(np.uint16)


class OpenCvCrops:
    def __init__(self):
        cv2.setNumThreads(1)

    def prepare(self, source):
        return cv2.imdecode(source, cv2.IMREAD_COLOR_RGB) if source.ndim == 1 else source

    def crop(self, jobs, size, normalise):
        """An array [N,H,W,3] for each pair of a prepared source and its regions."""
        return [self.crop_one(pixels, regions, size, normalise) for pixels, regions in jobs]

    def crop_one(self, pixels, regions, size, normalise):
        height, width = size
        crops = np.empty((len(regions), height, width, 3), np.uint8)
        if regions.shape[1] == 4:
            frame = np.float32([[0, 0], [width, 0], [width, height], [0, height]]) - 0.5
            for quad, crop in zip(regions - 0.5, crops, strict=True):
                matrix = cv2.getPerspectiveTransform(quad, frame)
                cv2.warpPerspective(pixels, matrix, (width, height), crop)
        else:
            for matrix, crop in zip(regions, crops, strict=True):
                cv2.warpAffine(pixels, matrix, (width, height), crop)
        if not normalise:
            return crops
        rows = cv2.LUT(crops.reshape(len(crops), -1), normalised_levels(*normalise))
        return rows.view(np.float16).reshape(crops.shape)

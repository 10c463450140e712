"""What one would write in place of `gridsnip sample`: IMAGE QUADS.npy HEIGHT WIDTH OUT.npy."""

import sys

import numpy as np
from opencv_crops import OpenCvCrops

image, quads, height, width, out = sys.argv[1:]
crops = OpenCvCrops()
pixels = crops.prepare(np.fromfile(image, np.uint8))
np.save(out, crops.crop_one(pixels, np.load(quads), (int(height), int(width)), None))

"""Perona and Malik's diffusion, which smooths an image and keeps its edges."""

import sys

import numpy as np

side, steps = map(int, sys.argv[1:])
image = np.random.default_rng(1).random((side, side))
for _ in range(steps):
    slopes = [np.roll(image, shift, axis) - image for shift in (1, -1) for axis in (0, 1)]
    image = image + 0.2 * sum(slope / (1 + (slope / 0.1) ** 2) for slope in slopes)
print(image.std())

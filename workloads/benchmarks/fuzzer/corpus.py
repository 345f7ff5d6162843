"""Writes small images, each with a few bytes changed, as a fuzzer would have kept them."""

import random
import sys
from pathlib import Path

chance = random.Random(1)
Path("corpus").mkdir()
for number in range(int(sys.argv[1])):
    width, height = chance.randint(1, 32), chance.randint(1, 32)
    pixmap = f"P6 {width} {height} 255\n".encode()
    targa = bytes([0, 0, chance.choice([2, 10]), *[0] * 9, width, 0, height, 0, 24, 0])
    image = bytearray(chance.choice([pixmap, targa]) + chance.randbytes(3 * width * height))
    for _ in range(2):
        image[chance.randrange(len(image))] = chance.randrange(256)
    Path("corpus", f"{number:06}").write_bytes(image)

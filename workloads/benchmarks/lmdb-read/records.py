"""Writes a training set, or reads it as one epoch of a data loader does."""

import random
import sys
import zlib

import lmdb

keys = [b"%08d" % number for number in range(int(sys.argv[2]))]
chance = random.Random(1)
if sys.argv[1] == "write":
    with lmdb.open("images", map_size=1 << 30, lock=False) as data, data.begin(write=True) as to:
        for key in keys:
            to.put(key, chance.randbytes(3072), append=True)
else:
    chance.shuffle(keys)
    with lmdb.open("images", readonly=True, lock=False) as data, data.begin() as source:
        print(sum(zlib.crc32(source.get(key)) for key in keys))

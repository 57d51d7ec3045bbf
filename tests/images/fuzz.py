"""Feed damaged files to the reader: `python -m images.fuzz SEED COUNT [all]`, from tests/.

Every outcome must be pixels of the right shape, or an UnreadableImage.
"""

import random
import sys
from collections import Counter

import numpy as np
from image_cases import readable
from images.jpeg_cases import ARITHMETIC, KINDS, frame, put

from loaderlab.images import reader


def damaged(data, rng):
    for _ in range(rng.randint(1, 3)):
        place = int(rng.random() ** 4 * len(data))  # mostly in the header
        marker = bytes([0xFF, rng.randrange(0xC0, 0x100)])
        piece = data[rng.randrange(len(data) + 1) :][: rng.randrange(40)]
        new, replacing = rng.choice(
            [(rng.randbytes(1), 1), (marker, 0), (marker, 2), (piece, 0), (b"", 9), (b"", 10**9)]
        )
        data = put(data, place, new, replacing)
    return data


def reframed(data, rng):
    """With another kind of frame, depth, size or sampling, or with a second frame."""
    place = frame(data)
    kind = bytes([rng.randrange(0xC0, 0xD0)])
    second = put(data[place : place + 2 + data[place + 3]], 1, kind, 1)
    return rng.choice(
        [
            put(data, place + 1, kind, 1),
            put(data, place + rng.randrange(2, 19), bytes([rng.randrange(0x45)]), 1),
            put(data, place, second),
        ]
    )


def some_of(side, rng):
    start = rng.randrange(side)
    return rng.choice([range(side), range(start, rng.randint(start + 1, side))])


def outcome(data, rng):
    try:
        with reader.opened(data) as picture:
            reduction = rng.choice([1, 2, 4, 8]) if picture.scalable else 1
            height, width = (-(-side // reduction) for side in (picture.height, picture.width))
            rows, columns = (some_of(side, rng) for side in (height, width))
            pixels, top, left = picture.decode_region(reduction, rows, columns)
    except reader.UnreadableImage as error:
        assert len(str(error)) < 400
        return "refused"
    assert pixels.dtype == np.uint8 and pixels.shape[2] == 3
    assert 0 <= top <= rows.start and rows.stop <= top + pixels.shape[0] <= height
    assert 0 <= left <= columns.start and columns.stop <= left + pixels.shape[1] <= width
    return "read"


def main(seed, count, everything=False):
    reader.MAX_PIXELS = 2 * 10**6
    jpegs = [*KINDS.values(), ARITHMETIC]
    others = [data for data, _ in readable().values() if everything or data[:2] == b"\xff\xd8"]
    outcomes = Counter()
    for number in range(int(count)):
        rng = random.Random(f"{seed} {number}")
        data = reframed(rng.choice(jpegs), rng) if number % 3 == 0 else rng.choice(jpegs + others)
        outcomes[outcome(damaged(data, rng) if number % 6 else data, rng)] += 1
    print(outcomes["read"], outcomes["refused"])


if __name__ == "__main__":
    main(*sys.argv[1:])

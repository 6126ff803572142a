"""Random numbers from a 64-bit linear congruential generator, with Knuth's MMIX constants.

Breeding draws several numbers for each child, so a draw is one multiplication. Only the top 32
bits are handed out, since the low bits of such a generator repeat soon.
"""

import numpy as np

from evorules._common.arrays import Words
from evorules._learning.jit import inlined

_MULTIPLIER = np.uint64(6364136223846793005)
_INCREMENT = np.uint64(1442695040888963407)


def new_generator(seed: int, *task: int) -> Words:
    """A generator of its own for each `task`, so that results do not depend on threads."""
    state = np.random.SeedSequence(seed, spawn_key=task).generate_state(1, np.uint64)
    return state.astype(np.uint64)


@inlined
def _random_half_word(generator: Words) -> np.uint64:
    generator[0] = generator[0] * _MULTIPLIER + _INCREMENT
    return np.uint64(generator[0] >> np.uint64(32))


@inlined
def random_below(generator: Words, limit: int) -> int:
    """A whole number from 0 up to `limit`, which is below 2**32."""
    return int(np.int64(_random_half_word(generator) * np.uint64(limit) >> np.uint64(32)))


@inlined
def random_fraction(generator: Words) -> float:
    """A number from 0 up to 1."""
    return float(np.int64(_random_half_word(generator))) * 2.0**-32

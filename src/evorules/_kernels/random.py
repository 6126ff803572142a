"""SplitMix64 random numbers (Steele, Lea and Flood 2014), with the state in a one-word array."""

import numpy as np

from evorules._common.arrays import Words
from evorules._kernels.jit import inlined

_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MIX = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MIX = np.uint64(0x94D049BB133111EB)


def new_generator(seed: int, *task: int) -> Words:
    """A generator of its own for each `task`, so that results do not depend on threads."""
    return np.random.SeedSequence(seed, spawn_key=task).generate_state(1, np.uint64)


@inlined
def random_word(generator: Words) -> np.uint64:
    word = generator[0] + _GOLDEN_GAMMA
    generator[0] = word
    word = (word ^ (word >> np.uint64(30))) * _FIRST_MIX
    word = (word ^ (word >> np.uint64(27))) * _SECOND_MIX
    return word ^ (word >> np.uint64(31))


@inlined
def random_below(generator: Words, limit: int) -> int:
    """A whole number from 0 up to `limit`, which is below 2**32."""
    scaled = (random_word(generator) >> np.uint64(32)) * np.uint64(limit)
    return int(np.int64(scaled >> np.uint64(32)))


@inlined
def random_fraction(generator: Words) -> float:
    """A number from 0 up to 1."""
    return float(np.int64(random_word(generator) >> np.uint64(11))) * 2.0**-53

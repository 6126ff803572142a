"""Evolving one rule from given parts, towards what a scorecard still gets wrong."""

from evorules._common.arrays import Floats, Floats32, Words
from evorules._learning.jit import kernel
from evorules._rules.kernels.bits import WORD
from evorules._rules.kernels.evolution import Breeding, Buffers, evolve
from evorules._rules.kernels.fitness import (
    NO_ACCURACY,
    Levels,
    Objective,
    gain_of_planes,
    slice_into_planes,
)
from evorules._rules.kernels.genes import Genes, randomise

HEAD, POPULATION = 3, 96
_GENERATIONS, _TOURNAMENT = 12, 3
_AND_OR = 2
_OPERATOR_RATES = (0.8, 0.2, 0.2, 0.3, 0.3)


@kernel
def evolve_rule(
    generator: Words,
    bits: Words,
    sizes: Floats,
    derivatives: Floats32,
    penalty: float,
    genes: Genes,
    buffers: Buffers,
    levels: Levels,
    planes: Words,
) -> int:
    """The index of the best of `genes`, which start at random.

    The parts have their outcomes in `bits` and their comparisons in `sizes`. `derivatives` is
    (2, rows padded to words). The last three arguments are scratch.
    """
    last = derivatives.shape[1] // WORD
    units = slice_into_planes(derivatives[0], derivatives[1], levels, planes, 0)
    gain = gain_of_planes(planes, 0, last, units, 1.0, penalty, HEAD + 1)
    objective = Objective(bits, planes, 0, last, sizes, NO_ACCURACY, gain)
    for index in range(len(genes)):
        randomise(generator, genes[index], _AND_OR, len(sizes))
    breeding = Breeding(_AND_OR, len(sizes), _TOURNAMENT, *_OPERATOR_RATES)
    return evolve(generator, genes, objective, breeding, _GENERATIONS, buffers, buffers.fitness[:0])

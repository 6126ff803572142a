"""The settings that the 2019 paper's baselines and its own method have in common."""

from dataclasses import dataclass

import numpy as np

from evorules._common.arrays import Ints
from evorules._common.checks import check_integer, check_number
from evorules._common.errors import InputError
from evorules._formulas.kernels.forest import ADD, DEEPEST, DIVIDE, IF, MULTIPLY, SUBTRACT
from evorules._formulas.kernels.variation import RANDOM_CONSTANT, Breeding
from evorules._formulas.search import FitnessFunction, Search

_FUNCTIONS = (ADD, SUBTRACT, MULTIPLY, DIVIDE, IF)
_FIRST_DEPTHS = (2, 6)

# Far above what depth 10 leads to. Deeper trees could grow too large to print or save.
_MAX_SIZE = 5000


@dataclass(frozen=True, kw_only=True)
class PaperSettings:
    """Table 2 of Pei, Xue, Shang and Zhang (2019), with the baselines' values."""

    population_size: int = 1024
    generations: int = 50
    max_depth: int = 10
    crossover_rate: float = 0.8
    mutation_rate: float = 0.2
    tournament_size: int = 6
    elitism: int = 1

    def __post_init__(self) -> None:
        check_integer("population_size", self.population_size, 2, 100_000)
        check_integer("generations", self.generations, 0, 1_000_000)
        check_integer("max_depth", self.max_depth, 1, DEEPEST)
        check_number("crossover_rate", self.crossover_rate, 0, 1)
        check_number("mutation_rate", self.mutation_rate, 0, 1)
        check_integer("tournament_size", self.tournament_size, 1, 1000)
        check_integer("elitism", self.elitism, 0, self.population_size - 1)
        if round(self.crossover_rate + self.mutation_rate, 9) > 1:
            raise InputError(
                "an offspring comes from crossover or from mutation, so crossover_rate and "
                f"mutation_rate must add up to at most 1, not {self.crossover_rate} and "
                f"{self.mutation_rate}"
            )

    def search(
        self,
        terminals: Ints,
        n_terminals: int,
        jobs: int,
        fitness_function: FitnessFunction | None = None,
    ) -> Search:
        """A search over `terminals`, of `n_terminals`, and as one more a random constant."""
        breeding = Breeding(
            functions=np.array(_FUNCTIONS, np.int32),
            leaves=np.append(terminals, RANDOM_CONSTANT).astype(np.int32),
            costs=np.zeros(n_terminals, np.int32),
            max_depth=int(self.max_depth),
            max_size=_MAX_SIZE,
            max_cost=0,
            crossover_rate=float(self.crossover_rate),
            mutation_rate=float(self.mutation_rate),
            tournament_size=int(self.tournament_size),
            elitism=int(self.elitism),
        )
        sizes = int(self.population_size), int(self.generations)
        return Search(breeding, *sizes, _FIRST_DEPTHS, jobs, fitness_function)

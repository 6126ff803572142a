"""GP_New of Pei, Xue, Shang and Zhang (2019): chained runs that reuse good trees."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from evorules._common.checks import check_choice, check_integer, check_number
from evorules._formulas import votes
from evorules._formulas.kernels.fitness import CORR_MIN, Problem
from evorules._formulas.kernels.forest import Indices
from evorules._formulas.outcome import Outcome, Population
from evorules._formulas.paper import PaperSettings
from evorules._formulas.search import Grafts, pose, share_of_time
from evorules._formulas.terminals import Terminals
from evorules._learning.batch import Fitted, Training
from evorules._learning.random import new_generator

# A whole good tree would take over the next run and make its voter a twin. Parts this low do not.
_BLOCK_HEIGHT = 1


@dataclass(frozen=True, kw_only=True)
class TreeReuse(PaperSettings):
    """A chain of runs, each on its own share of the features and on what the one before found.

    The fittest `reuse_rate` of a run's last trees are its good trees. `reuse` says what they pass
    on: "trees" (their subtrees and their features), "features" or "nothing".
    """

    population_size: int = 256
    generations: int = 40
    feature_sets: int = 5
    reuse: str = "trees"
    reuse_rate: float = 0.05

    def __post_init__(self) -> None:
        super().__post_init__()
        check_integer("feature_sets", self.feature_sets, 1, 1000)
        check_choice("reuse", self.reuse, ("trees", "features", "nothing"))
        check_number("reuse_rate", self.reuse_rate, 0, 1)

    def fit(self, training: Training) -> Fitted:
        labels, weights = training.labels, votes.user_weights(training)
        terminals = Terminals.of(training.table).within_float32()
        values = terminals.values()
        contests = votes.contests(labels)
        ballots, history, population = [], [], Population()
        for done, code in enumerate(contests):
            problem = pose(values, labels.codes == code, weights, CORR_MIN)
            deadline = share_of_time(training.deadline, len(contests) - done)
            for run, outcome in enumerate(self._chain(problem, training, code, deadline), 1):
                vote = votes.soft_vote(votes.best_tree(outcome, terminals), training, code)
                ballots.append(votes.Ballot(vote, code))
                history += outcome.history(label=labels.classes[code], run=run)
                population.add(outcome, terminals, label=labels.classes[code], run=run)
        weights = votes.balanced(weights, labels.codes)
        return Fitted(votes.vote_model("gp-new", training, ballots, weights), history, population)

    def _chain(
        self, problem: Problem, training: Training, code: int, deadline: float
    ) -> Iterator[Outcome]:
        random = np.random.default_rng([training.seed, code])
        # With fewer features than sets, features repeat so that no set is empty.
        shuffled = random.permutation(len(problem.columns))
        shuffled = np.resize(shuffled, max(len(shuffled), self.feature_sets * bool(len(shuffled))))
        inherited, grafts = shuffled[:0], None
        for run, features in enumerate(np.array_split(shuffled, self.feature_sets)):
            terminals = np.union1d(features, inherited)
            outcome = self.search(terminals, len(problem.columns), training.jobs).run(
                problem,
                new_generator(training.seed, code, run),
                share_of_time(deadline, self.feature_sets - run),
                grafts,
            )
            yield outcome
            good = outcome.best_roots(math.ceil(self.reuse_rate * self.population_size))
            if self.reuse != "nothing":
                inherited = outcome.terminals(good)
            if self.reuse == "trees":
                grafts = _building_blocks(outcome, good, random)


def _building_blocks(outcome: Outcome, good: Indices, random: np.random.Generator) -> Grafts:
    """As many of the good trees' small subtrees as there are good trees."""
    subtrees = outcome.subtrees(good)
    heights = outcome.nodes["height"][subtrees]
    blocks = random.permutation(subtrees[(heights > 0) & (heights <= _BLOCK_HEIGHT)])
    return Grafts(outcome.nodes, blocks[: len(good)].astype(np.uint32))

"""Standard tree GP: the baselines of Pei, Xue, Shang and Zhang (2019)."""

import warnings
from dataclasses import dataclass

import numpy as np

from evorules._common.checks import check_choice
from evorules._formulas import votes
from evorules._formulas.kernels.fitness import ACCURACY, BALANCED_ACCURACY, CORR_MIN, WORST
from evorules._formulas.outcome import Population
from evorules._formulas.paper import PaperSettings
from evorules._formulas.search import FitnessFunction, pose, share_of_time
from evorules._formulas.terminals import Terminals
from evorules._learning.batch import Fitted, Training
from evorules._learning.random import new_generator
from evorules._model.expressions import Constant

_METHODS = {
    "accuracy": ("gp-acc", ACCURACY),
    "balanced": ("gp-ave", BALANCED_ACCURACY),
    "corr_min": ("gp-corr-min", CORR_MIN),
}

_NOTHING_RATED = (
    "No tree of the last generation has a fitness, so the model is arbitrary. "
    "Either the fitness function gives NaN, or every tree gives all rows the same output."
)


@dataclass(frozen=True, kw_only=True)
class GP(PaperSettings):
    """One tree for the rarer of two classes, or one for each of more against the rest.

    `fitness` may be a function of `(is_minority, outputs, weights)`, three arrays over the training
    rows, that gives a greater number for a better tree.
    """

    fitness: str | FitnessFunction = "corr_min"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not callable(self.fitness):
            check_choice("fitness", self.fitness, _METHODS)

    def fit(self, training: Training) -> Fitted:
        labels, weights = training.labels, votes.user_weights(training)
        function = self.fitness if callable(self.fitness) else None
        method, measure = ("gp", CORR_MIN) if function else _METHODS[str(self.fitness)]
        terminals = Terminals.of(training.table).within_float32()
        values = terminals.values()
        search = self.search(np.arange(len(values)), len(values), training.jobs, function)
        contests = votes.contests(labels)
        ballots, history, population = [], [], Population()
        for done, code in enumerate(contests):
            outcome = search.run(
                pose(values, labels.codes == code, weights, measure),
                new_generator(training.seed, code),
                share_of_time(training.deadline, len(contests) - done),
            )
            if function and outcome.fitness.max() == WORST:
                warnings.warn(_NOTHING_RATED, stacklevel=3)
            tree = votes.best_tree(outcome, terminals)
            if measure == CORR_MIN:
                vote, points = votes.soft_vote(tree, training, code), 1.0
            else:
                if (fitness := outcome.fitness.max()) == WORST:  # no tree tells rows apart
                    tree = votes.Rated(Constant(-1.0), np.full(len(labels), -1.0))
                    fitness = np.average(labels.codes != code, weights=weights)
                # Where several classes' trees speak up, the most accurate of them wins.
                trust = max(fitness, 0.5) if len(contests) > 1 else 1.0
                vote, points = votes.sign_vote(tree), votes.short(trust, 3)
            ballots.append(votes.Ballot(vote, code, points))
            history += outcome.history(label=labels.classes[code])
            population.add(outcome, terminals, label=labels.classes[code])
        if measure != ACCURACY:
            weights = votes.balanced(weights, labels.codes)
        return Fitted(votes.vote_model(method, training, ballots, weights), history, population)

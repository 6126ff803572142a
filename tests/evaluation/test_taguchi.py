import numpy as np
import pytest

from evorules._evaluation.orthogonal import choose_design
from evorules._evaluation.papers import published
from evorules._evaluation.taguchi import Factor, Replicates, analyse, search, setting_at

FACTORS = [Factor(name, (0, 1, 2)) for name in "abcd"]


def measuring(response, tried):
    def measure(settings):
        tried.extend(settings)
        return [
            Replicates(response(**each) + np.array([-0.1, 0.1]), each["d"]) for each in settings
        ]

    return measure


def test_table_5_of_the_2018_paper_yields_its_table_6():
    design = choose_design([3] * 4).rows
    study = analyse(published.SEA_FACTORS, design, list(np.array(published.SEA_RESPONSES)))
    ratios = study.signal_to_noise
    assert ratios.deltas == pytest.approx([0.246, 0.765, 0.151, 0.182], abs=0.003)
    assert ratios.ranks.tolist() == [2, 1, 4, 3]
    levels_swapped = np.array(published.SEA_SIGNAL_TO_NOISE)[:, ::-1]
    assert np.array(ratios.means) == pytest.approx(levels_swapped, abs=0.005)
    best_row = setting_at(study.factors, design[study.best_row])
    assert tuple(best_row.values()) == published.STREAM_SETTINGS["sea"]


def test_additive_effects_are_recovered_and_joined():
    tried = []
    found = search(FACTORS, measuring(lambda a, b, c, d: 1 + 3 * a + 2 * b + c, tried))
    assert found.study.means.deltas == pytest.approx([6, 4, 2, 0])
    assert found.study.times.deltas == pytest.approx([0, 0, 0, 2])
    assert (found.study.factor_p < 0.05).tolist() == [True, True, True, False]
    assert [found.best[name] for name in "abc"] == [2, 2, 2]
    assert (found.array, len(tried)) == ("L9", 10)


def test_a_joined_setting_that_disappoints_loses_to_the_best_row():
    def response(a, b, c, d):
        return 0 if a == b == c == 2 else 1 + 3 * a + 2 * b + c

    assert search(FACTORS, measuring(response, [])).best == {"a": 2, "b": 2, "c": 1, "d": 0}


def test_smaller_responses_can_be_the_better():
    responses = [np.array([10.0, 10.0]), np.array([1.0, 1.0])]
    study = analyse(
        [Factor("a", ("x", "y"))], np.array([[0], [1]]), responses, smaller_is_better=True
    )
    assert (study.best, study.best_row) == ((1,), 1)
    assert study.signal_to_noise.means[0] == pytest.approx([-20, 0])


def test_what_cannot_be_computed_is_left_out():
    study = analyse([Factor("a", (1, 2))], np.array([[0], [1]]), [np.zeros(1), np.ones(1)])
    assert study.signal_to_noise is study.anova is study.factor_p is study.times is None

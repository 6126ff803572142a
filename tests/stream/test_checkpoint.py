import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from evorules._common.errors import InputError
from evorules._learning.stream import predict_then_learn
from evorules._methods import STREAM_METHODS
from evorules._stream.checkpoint import read_checkpoint, write_checkpoint
from evorules._stream.payments import PATTERNS, payments

ADAPTIVE = STREAM_METHODS["adaptive"]
SMALL_GEP = replace(STREAM_METHODS["inc-gep2"], chunk_size=150, generations=5)
WEIGHTED = replace(ADAPTIVE, class_weight={"fraud": 3})


def play(learner, seed):
    table, labels = payments(PATTERNS[1], 500, np.random.default_rng(seed))
    forecast = learner.play(table, labels, predict_then_learn(labels))
    return forecast.probabilities, np.array(learner.classes)[forecast.labels], labels


def save(path, settings, run=None):
    learner = settings.start(seed=5)
    play(learner, seed=0)
    write_checkpoint(path, settings, 5, learner, run)
    return learner


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("checkpoint") / "state"
    save(path, ADAPTIVE)
    return path


@pytest.mark.parametrize("settings", [ADAPTIVE, WEIGHTED, SMALL_GEP])
def test_a_learner_saved_in_mid_chunk_goes_on_as_if_it_had_not_been(tmp_path, settings):
    learner = save(tmp_path / "state", settings)
    resumed = read_checkpoint(tmp_path / "state").resume(settings, jobs=2)
    np.testing.assert_array_equal(play(resumed, seed=1)[0], play(learner, seed=1)[0])
    assert (resumed.version, resumed.model()) == (learner.version, learner.model())


@pytest.mark.parametrize("settings", [ADAPTIVE, SMALL_GEP])
def test_another_search_regrows_from_the_window(tmp_path, settings):
    learner = save(tmp_path / "state", settings)
    checkpoint = read_checkpoint(tmp_path / "state")
    foreign = replace(checkpoint.learner, search_name="another search", search={})
    resumed = structs.replace(checkpoint, learner=foreign).resume(settings)
    assert resumed.version >= learner.version
    _, said, labels = play(resumed, seed=1)
    assert np.mean(said == np.array(labels.classes)[labels.codes]) > 0.75


def test_arrays_keep_their_type_shape_and_bits(tmp_path):
    arrays = [
        np.array([[np.nan, -0.0], [np.inf, 1e-320]]).T,
        np.array([2**64 - 1], np.uint64),
        np.zeros((0, 3), np.float32),
        np.array([True, False]),
    ]
    save(tmp_path / "state", SMALL_GEP, arrays)
    found = read_checkpoint(tmp_path / "state").run_state(list[np.ndarray])
    for before, after in zip(arrays, found, strict=True):
        assert (after.dtype, after.shape) == (before.dtype, before.shape)
        assert after.tobytes() == before.tobytes()
        assert after.flags.writeable


def test_other_settings_are_refused(saved):
    with pytest.raises(InputError, match="max_comparisons = 60, not 9"):
        read_checkpoint(saved).resume(replace(ADAPTIVE, max_comparisons=9))
    with pytest.raises(InputError, match="Adaptive, not IncrementalGEP"):
        read_checkpoint(saved).resume(SMALL_GEP)


def test_a_newer_format_asks_for_an_upgrade(saved, tmp_path):
    (tmp_path / "newer").write_text(json.dumps(json.loads(saved.read_text()) | {"version": 2}))
    with pytest.raises(InputError, match="upgrade evorules"):
        read_checkpoint(tmp_path / "newer")


@given(st.floats(0, 0.999), st.booleans())
def test_a_file_cut_off_or_changed_anywhere_is_refused(saved, place, is_cut):
    data = bytearray(saved.read_bytes())
    position = int(place * len(data))
    data[position] ^= 1
    damaged = saved.with_name("damaged")
    damaged.write_bytes(data[:position] if is_cut else data)
    with pytest.raises(InputError, match="checkpoint"):
        read_checkpoint(damaged)

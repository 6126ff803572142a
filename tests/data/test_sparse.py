"""Sparse matrices, .h5ad files and 10x folders."""

import gzip
import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy import io, sparse
from sklearn.datasets import dump_svmlight_file

import evorules
from evorules import FormulaClassifier, InputError, RuleClassifier, read_table
from evorules._data import sparse as limits
from evorules._data.dataset import read_dataset
from evorules._data.formats import single_cell
from evorules._data.options import ReadOptions
from evorules._data.sparse import SparseValues
from evorules._data.table import Labels
from evorules._data.tabulate import as_table
from evorules._learning import candidates
from evorules._learning.batch import Training
from tests.data.conftest import cells_of
from tests.data.sample_cells import COUNTS, LAYOUTS, SAMPLES

GENES = ["CD3E", "TBCE_E2", "TBCE_E3", "MS4A1"]
MARKERS = [40, 333, 599]
N_CANDIDATES = 30


def keep_sparse(monkeypatch, n_columns):
    for module, cells in (limits, "DENSE_CELLS"), (candidates, "CANDIDATE_CELLS"):
        monkeypatch.setattr(module, cells, 0)
        monkeypatch.setattr(module, "DENSE_COLUMNS", n_columns)


@pytest.fixture
def large(monkeypatch):
    """Every table of over 30 columns counts as large."""
    keep_sparse(monkeypatch, N_CANDIDATES)


@pytest.fixture(params=["small", "large"])
def any_size(request, monkeypatch):
    if request.param == "large":
        keep_sparse(monkeypatch, 3)
        monkeypatch.setattr(single_cell, "_VALUES_IN_BATCH", 2)


def counts(seed=0, depth=1.0, fold=30.0, base=0.1):
    """400 cells, in half of which the markers are `fold` times as common, at `depth`."""
    random, y = np.random.default_rng(seed), np.arange(400) % 2
    rates = np.tile(np.linspace(0.3, 0.02, 600), (400, 1))
    rates[:, MARKERS] = base * fold ** y[:, None]
    return sparse.csr_array(random.poisson(rates * depth ** y[:, None])), y


def write_10x(folder, X, features, prefix="", name="features", packed=""):
    folder.mkdir(exist_ok=True)
    io.mmwrite(folder / f"{prefix}matrix.mtx", sparse.coo_array(X).T)
    (folder / f"{prefix}{name}.tsv").write_text("".join(f"{line}\n" for line in features))
    (folder / f"{prefix}barcodes.tsv").write_text("".join(f"c{n}-1\n" for n in range(X.shape[0])))
    for path in list(folder.iterdir()) if packed else ():
        Path(f"{path}.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    return folder


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_h5ad_file_gives_its_genes_and_the_columns_of_obs_that_are_asked_for(read, layout):
    found = read(
        SAMPLES / f"{layout}.h5ad",
        target="cell type",
        numeric=["age", "obs.CD3E"],
        categorical=["smoker", "site", "donor"],
    )
    genes = ["CD3E", "TBCE", "TBCE-1", "MS4A1"] if layout == "dense" else GENES
    assert found == dict(zip(genes, COUNTS[:3].T.tolist(), strict=True)) | {
        "donor": ["7", "7", "9"],
        "age": [61, None, 48],
        "smoker": ["true", "false", "false"],
        "site": ["Zürich", None, "NA"],
        "obs.CD3E": [0.5, None, 1.5],
        "->": ["T", "B", "T"],
    }


def test_a_column_of_obs_that_is_wanted_has_its_own_kind():
    options = ReadOptions(target="donor")
    found = read_dataset(SAMPLES / "csr.h5ad", options, wanted=["age", "site"], note=len).table
    assert found.names == (*GENES, "age", "site")
    assert found.is_categorical[-2:].tolist() == [False, True]


def test_obs_is_no_feature_and_no_label_by_default(read):
    assert list(read(SAMPLES / "csr.h5ad", target="donor")) == [*GENES, "->"]
    with pytest.raises(InputError, match=r"no labels.*--target.*'cell type', 'donor'"):
        read(SAMPLES / "csr.h5ad")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda file: file.pop("X"), "it needs X, obs and var"),
        (lambda file: file["X/indices"].write_direct(np.full(6, 99)), "damaged"),
        (lambda file: file["X/indptr"].write_direct(np.array([0, 5, 2, 4, 6])), "damaged"),
        (lambda file: file["X"].attrs.modify("shape", [4, 5]), r"the shape \(4, 5\)"),
    ],
)
@pytest.mark.parametrize("layout", ["csr", "csc"])
def test_a_damaged_h5ad_file_is_refused(read, tmp_path, layout, damage, message):
    path = shutil.copy(SAMPLES / f"{layout}.h5ad", tmp_path)
    with h5py.File(path, "r+") as file:
        damage(file)
    with pytest.raises(InputError, match=message):
        read(Path(path), target="donor")


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize(
    ("kind", "layout"),
    [
        ("", {"name": "genes"}),
        ("\tGene Expression", {"packed": True}),
        ("\tGene Expression", {"prefix": "GSM1_"}),
    ],
)
def test_a_10x_folder_takes_its_labels_by_barcode(read, write, tmp_path, kind, layout):
    features = [f"E{n}\t{gene[:5].strip('_')}{kind}" for n, gene in enumerate(GENES, 1)]
    folder = write_10x(tmp_path / "cells", COUNTS, features, **layout)
    labels = write("Barcode,Cluster\nc3-1,B\nc0-1,T\nc2-1,T\n")
    expected = dict(zip(GENES, COUNTS[[0, 2, 3]].T.tolist(), strict=True)) | {"->": ["T", "T", "B"]}
    assert read(folder, labels=labels) == expected
    assert read(next(folder.glob("*.mtx*")), labels=labels) == expected


def test_a_10x_folder_leaves_out_hashtags_and_must_be_whole(tmp_path):
    features = ["E1\tA\tGene Expression", "E2\tB\tGene Expression", "H1\tH1\tAntibody Capture"]
    folder = write_10x(tmp_path / "cells", COUNTS[:, :3], features)
    assert read_table(folder, target=False)[0].columns == ("A", "B")
    (folder / "barcodes.tsv").write_text("c1\n")
    with pytest.raises(InputError, match="3 features and 1 barcodes"):
        read_table(folder, target=False)
    (folder / "features.tsv").unlink()
    with pytest.raises(InputError, match=r"needs features\.tsv or genes\.tsv"):
        read_table(folder, target=False)


def test_a_large_table_has_the_cells_of_its_dense_twin(large):
    twin = counts()[0].toarray().astype(float)
    twin[3, 5], twin[4, 6] = np.nan, np.inf
    table, dense = (as_table(X, categorical=["x9"]) for X in (sparse.coo_array(twin), twin))
    assert isinstance(table.values, SparseValues)
    assert cells_of(table) == cells_of(dense)
    for index in 3, np.s_[2:5], np.s_[:, 5], np.s_[1:9, [6, 2]], ([[3, 4], [0, 1]], [5, 6]):
        np.testing.assert_array_equal(table.values[index], dense.values[index])


@pytest.mark.parametrize("learner", [RuleClassifier, FormulaClassifier])
def test_a_small_matrix_gives_the_model_of_its_dense_twin(learner):
    X, y = counts()
    ours, twin = (learner(random_state=0).fit(each, y).model_ for each in (X, X.toarray()))
    assert ours == twin


@pytest.mark.parametrize("learner", [RuleClassifier, FormulaClassifier])
def test_a_model_of_a_large_matrix_knows_its_columns_in_the_whole(large, learner):
    fitted = learner(random_state=0).fit(*counts())
    model = fitted.model_
    assert model.n_inputs == 600
    assert all(column.name == f"x{column.position}" for column in model.columns)
    assert fitted.feature_importances_.argmax() in MARKERS
    X, y = counts(seed=1)
    assert fitted.score(X.tocsc(), y) > 0.97
    assert (model.predict_proba(X) == model.predict_proba(X.toarray())).all()


def test_markers_pass_the_screen_where_one_class_is_sequenced_deeper(large):
    X, y = counts(depth=8, fold=1 / 8, base=0.3)  # so only their counts do not differ
    chosen = candidates.candidates(Training(as_table(X), Labels(y, (0, 1))), np.array([77]))
    assert {*MARKERS, 77} <= set(chosen)
    assert len(chosen) <= N_CANDIDATES + 1


def test_each_training_part_chooses_its_own_columns(large):
    X, y = counts(fold=1)
    result = evorules.evaluate(FormulaClassifier(), X, y, runs=6)
    assert result["methods"][0]["balanced_accuracy"]["mean"] < 0.55


@pytest.mark.parametrize("form", ["libsvm", "10x"])
def test_the_commands_fit_and_score_a_large_file(large, call, tmp_path, form):
    X, y = counts()
    if form == "libsvm":
        dump_svmlight_file(X.toarray(), y, str(tmp_path / "data"))
    else:
        write_10x(tmp_path / "data", X, [f"E{n}\tx{n}" for n in range(600)])
        Path("y.txt").write_text("\n".join(map(str, y)))
    data = "data --labels y.txt" if form == "10x" else "data"
    call(f"fit {data} --method rule --model model.json")
    in_python = RuleClassifier(random_state=0).fit(X, y).model_
    assert evorules.load("model.json").terms == in_python.terms
    assert json.loads(call(f"score model.json {data} --json").out)["accuracy"] > 0.97

"""AnnData's .h5ad files and 10x Genomics' MatrixMarket folders, with a cell in each row."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from evorules._common.errors import import_extra
from evorules._common.phrases import listed
from evorules._data.batch import Batch, Cells, Grid, Header, Kind, Numbers, Sparse, row_spans
from evorules._data.cells import as_cell
from evorules._data.formats.binary import reading
from evorules._data.formats.source import Batches, Source
from evorules._data.formats.text import read_text, split_lines
from evorules._data.limits import check_cells, check_columns
from evorules._data.options import ReadOptions

_VALUES_IN_BATCH = 2_000_000
_MATRIX = "matrix.mtx"
_GENES = "Gene Expression"
_ID_COLUMNS = ("gene_ids", "gene_id", "ensembl_id", "feature_id")

_Blocks = Iterator[tuple[slice, Grid]]


def matrix_files(folder: Path) -> list[Path]:
    return [*folder.glob(f"*{_MATRIX}"), *folder.glob(f"*{_MATRIX}.gz")]


def read_10x(source: Source) -> Batches:
    """A folder, or its matrix. Files from GEO have a sample's name in front of Cell Ranger's."""
    from scipy.io import mminfo, mmread

    with reading(source, "MatrixMarket"):
        path = _find_matrix(source)
        n_genes, n_cells, n_values, _, field, _ = mminfo(path)
        check_cells(n_values, source.name)
        features = [line.split("\t") for line in _beside(source, path, "features", "genes")]
        barcodes = [line.split("\t")[0] for line in _beside(source, path, "barcodes")]
        if (n_genes, n_cells) != (len(features), len(barcodes)) or field == "complex":
            raise source.error(
                f"its matrix has {n_genes:,} × {n_cells:,} {field} values, for "
                f"{len(features):,} features and {len(barcodes):,} barcodes"
            )
        matrix = _csr(mmread(path).T)
    names = _gene_names([row[:2][-1] for row in features], [row[0] for row in features])
    # Antibodies, hashtags and guides are on another scale, and a hashtag is often the label.
    kinds = [row[2] if len(row) > 2 else _GENES for row in features]
    others = [n for n, kind in zip(names, kinds, strict=True) if kind != _GENES and _GENES in kinds]
    header = _header(source, ["barcode", *names], others, "features other than genes", n_cells)
    blocks = _sparse_blocks(matrix.data, matrix.indices, matrix.indptr, n_genes)
    yield from _batches(header, blocks, {0: Cells([*barcodes], np.arange(n_cells))})


def _find_matrix(source: Source) -> Path:
    if not (path := Path(source.path)).is_dir():
        return path
    found = {file.name.removesuffix(".gz"): file for file in sorted(matrix_files(path))}
    if len(found) != 1:
        problem = f"has {listed([*found])}; name one" if found else f"has no {_MATRIX}"
        raise source.error(f"this folder {problem}")
    return found.popitem()[1]


def _beside(source: Source, matrix: Path, *stems: str) -> list[str]:
    """The lines of a file that goes with the matrix."""
    prefix = matrix.name.removesuffix(".gz").removesuffix(_MATRIX)
    names = [f"{prefix}{stem}.tsv{packed}" for stem in stems for packed in ("", ".gz")]
    if not (found := [path for path in map(matrix.with_name, names) if path.exists()]):
        wanted = " or ".join(f"{stem}.tsv" for stem in stems)
        raise source.error(f"a 10x matrix needs {wanted} beside it, gzipped or not")
    file = Source(found[0], ReadOptions(encoding=source.options.encoding), source.note)
    return [t for lines in split_lines(file, read_text(file)) for t in lines.without_blanks().texts]


def read_h5ad(source: Source) -> Batches:
    """The cells' names, then `X`, then the columns of `obs`, which are used only if asked for."""
    h5py = import_extra("h5py", extra="h5ad")
    with reading(source, "AnnData"), h5py.File(source.path, "r") as file:
        if not {"X", "obs", "var"} <= file.keys():
            raise source.error(f"it needs X, obs and var, and has {listed(list(file))}")
        if not hasattr(file["obs"], "keys"):
            raise source.error("it is from before anndata 0.7; read and write it with a later one")
        (index, obs), (genes, var) = _frame(file["obs"]), _frame(file["var"])
        ids = next((_texts(_cells(var[name])) for name in _ID_COLUMNS if name in var), None)
        names, cells = _gene_names(_texts(_cells(genes)), ids), _cells(index)
        taken = {"obs_names", *names}
        added = [f"obs.{name}" if name in taken else name for name in obs]
        shape = len(cells.which), len(names)
        header = _header(source, ["obs_names", *names, *added], added, "columns of obs", shape[0])
        apart = {0: cells} | dict(enumerate(map(_cells, obs.values()), 1 + len(names)))
        if any(len(column.which) != shape[0] for column in apart.values()):
            raise source.error("the columns of its obs differ in length")
        yield from _batches(header, _blocks_of(source, file["X"], shape), apart)


def _frame(group: Any) -> tuple[Any, dict[str, Any]]:
    """The index and the columns of a data frame, as they are stored."""
    if "df:shape" in group.attrs:  # version 0.3.0, which names them by place
        names = _texts(_cells(group["columns"]))
        columns = {name: group[f"column_{place}"] for place, name in enumerate(names)}
        return columns.pop(names[group.attrs["df:index"]]), columns
    names = list(map(_text, np.ravel(group.attrs["column-order"])))
    return group[_text(group.attrs["_index"])], {name: group[name] for name in names}


def _cells(stored: Any) -> Cells:
    """A plain, categorical or nullable column. A code of -1 is a gap."""
    if hasattr(stored, "keys") and "mask" in stored:
        filled = _cells(stored["values"])
        which = np.where(stored["mask"][()], len(filled.distinct), filled.which)
        return Cells([*filled.distinct, None], which)
    if hasattr(stored, "keys"):
        categories, codes = _cells(stored["categories"]), stored["codes"][()]
    elif "categories" in stored.attrs:  # anndata 0.7
        categories, codes = _cells(stored.file[stored.attrs["categories"]]), stored[()]
    else:
        found, which = np.unique(stored[()], return_inverse=True)
        values = (_text(value) if isinstance(value, bytes) else value for value in found.tolist())
        return Cells([as_cell(value, stored.name) for value in values], which)
    places = np.append(categories.which, len(categories.distinct))
    return Cells([*categories.distinct, None], places[codes])


def _text(value: str | bytes) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _texts(cells: Cells) -> list[str]:
    return cells.each(lambda cell: "" if cell is None else str(cell), object).tolist()


def _blocks_of(source: Source, X: Any, shape: tuple[int, int]) -> _Blocks:
    is_sparse = hasattr(X, "keys")
    if (found := tuple(map(int, X.attrs["shape"] if is_sparse else X.shape))) != shape:
        raise source.error(f"its X has the shape {found}, but obs and var make it {shape}")
    if not is_sparse:
        return _dense_blocks(X)
    stored = X["data"], X["indices"], X["indptr"][()]
    if _text(X.attrs["encoding-type"]) == "csr_matrix":
        return _sparse_blocks(*stored, shape[1])
    check_cells(len(X["data"]), source.name)
    matrix = _checked(stored[0][()], stored[1][()], stored[2], shape[::-1]).T.tocsr()
    return _sparse_blocks(matrix.data, matrix.indices, matrix.indptr, shape[1])


def _dense_blocks(X: Any) -> _Blocks:
    """They are sparse if the first is mostly zeros."""
    grid: Callable[[Any], Grid] | None = None
    for span in row_spans(*X.shape):
        block = np.pad(X[span], ((0, 0), (1, 0)))
        if grid is None:
            is_full = 2 * np.count_nonzero(block) > block.size
            grid = Numbers.of if is_full else lambda numbers: Sparse(_csr(numbers))
        yield span, grid(block)


def _sparse_blocks(data: Any, indices: Any, starts: Any, width: int) -> _Blocks:
    """Runs of a CSR matrix's rows, one column to the right. Its arrays may still be on disk."""
    cuts = np.searchsorted(starts, np.arange(0, starts[-1], _VALUES_IN_BATCH))
    for first, end in pairwise(np.union1d(cuts, [0, len(starts) - 1]).tolist()):
        held, its_starts = slice(starts[first], starts[end]), starts[first : end + 1]
        block = _checked(data[held], indices[held], its_starts - held.start, (end - first, width))
        shifted = block.data, block.indices + 1, block.indptr
        yield slice(first, end), Sparse(_csr(shifted, (end - first, 1 + width)))


def _csr(content: Any, shape: tuple[int, ...] | None = None) -> Any:
    from scipy.sparse import csr_array

    return csr_array(content, shape)


def _checked(data: Any, indices: Any, starts: Any, shape: tuple[int, ...]) -> Any:
    """SciPy trusts indices, and those of a damaged file would crash it."""
    matrix = _csr((data, indices, starts), shape)
    matrix.check_format(full_check=True)
    return matrix


def _gene_names(symbols: Sequence[str], ids: Sequence[str] | None) -> list[str]:
    """A repeated symbol gets its id, or else a number, as anndata's own `A`, `A-1`."""
    counts, seen, names = Counter(symbols), Counter[str](), []
    for place, symbol in enumerate(symbols):
        name = f"{symbol}_{ids[place]}" if counts[symbol] > 1 and ids else symbol
        names.append(f"{name}-{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return names


def _header(
    source: Source, names: list[str], unused: list[str], unused_as: str, n_rows: int
) -> Header:
    """No column holds the labels unless the user says so."""
    check_columns(len(names), source.name)
    kinds: dict[str, Kind] = dict.fromkeys(unused, "unused")
    header = source.header(names, kinds=kinds, unused_as=unused_as, unit="sample", n_rows=n_rows)
    return replace(header, target="", index=header.names[:1], decimal=".", is_typed=True)


def _batches(header: Header, blocks: _Blocks, apart: Mapping[int, Cells]) -> Batches:
    for span, grid in blocks:
        parts = {place: _part(cells, span) for place, cells in apart.items()}
        yield Batch(header, np.arange(span.start, span.stop) + 1, grid, parts)


def _part(cells: Cells, span: slice) -> Callable[[], Cells]:
    def take() -> Cells:
        places, which = np.unique(cells.which[span], return_inverse=True)
        return Cells([cells.distinct[place] for place in places.tolist()], which)

    return take

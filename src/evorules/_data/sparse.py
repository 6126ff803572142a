"""Numbers that are mostly zeros, and too many to write out."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from evorules._data.limits import check_cells

# Up to either of these, a sparse matrix is made dense, and is then the same as its dense twin.
DENSE_CELLS, DENSE_COLUMNS = 20_000_000, 250


def is_large(n_rows: int, n_columns: int) -> bool:
    return n_rows * n_columns > DENSE_CELLS and n_columns > DENSE_COLUMNS


def as_values(matrix: Any) -> Any:
    """A SciPy CSR array as a table's values."""
    values = SparseValues(matrix)
    return values if is_large(*matrix.shape) else np.asarray(values)


class SparseValues:
    """Stands for the array of a large table. A part of it that is not large is a plain array."""

    def __init__(self, matrix: Any) -> None:
        self.matrix, self.shape = matrix, matrix.shape

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Any:
        """Rows; or a slice of rows with any columns; or cells by an array of each."""
        rows, columns = index if isinstance(index, tuple) else (index, None)
        if columns is None:
            is_one = isinstance(rows, int | np.integer)
            return self.matrix[[rows]].toarray()[0] if is_one else as_values(self.matrix[rows])
        if not isinstance(rows, slice):
            return np.asarray(self[:, columns])[rows, np.arange(len(columns))]
        part = self.matrix if rows == slice(None) else self.matrix[rows]
        is_one = isinstance(columns, int | np.integer)
        return part[:, [columns]].toarray()[:, 0] if is_one else as_values(part[:, columns])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        check_cells(self.shape[0] * self.shape[1], "X, with its zeros,")
        return np.asarray(self.matrix.toarray(), dtype)


def stored_arrays(values: Any) -> tuple[NDArray[Any], ...]:
    """The arrays that hold a table's values."""
    if isinstance(values, SparseValues):
        return values.matrix.data, values.matrix.indices, values.matrix.indptr
    return (values,)

"""`python -m tests.data.sample_cells` has anndata, which no test needs, write the .h5ad samples."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

SAMPLES = Path(__file__).with_name("samples")
COUNTS = np.array([[0, 3, 0, 1], [0, 0, 0, 0], [7, 0, 2, 0], [0, 1, 0, 5]], np.float32)
LAYOUTS = {"dense": np.array, "csr": sparse.csr_matrix, "csc": sparse.csc_matrix}

if __name__ == "__main__":
    import anndata

    anndata.settings.allow_write_nullable_strings = True
    obs = pd.DataFrame(
        {
            "cell type": pd.Categorical(["T", "B", "T", None], ["T", "B", "NK"]),
            "donor": pd.Categorical([7, 7, 9, 9]),
            "age": pd.array([61, None, 48, 48], "Int64"),
            "smoker": [True, False, False, True],
            "site": pd.array(["Zürich", None, "NA", "Lima"], "string"),
            "CD3E": [0.5, np.nan, 1.5, 2.5],
        },
        pd.Index(["c1", "c2", "c3", "c4"], object),
    )
    for name, layout in LAYOUTS.items():
        ids = {} if name == "dense" else {"gene_ids": np.array(["E1", "E2", "E3", "E4"], object)}
        var = pd.DataFrame(ids, pd.Index(["CD3E", "TBCE", "TBCE", "MS4A1"], object))
        cells = anndata.AnnData(layout(COUNTS), obs, var)
        cells.write_h5ad(SAMPLES / f"{name}.h5ad", convert_strings_to_categoricals=False)

"""`evorules predict`."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from evorules._cli.console import say
from evorules._cli.options import AsIs, ModelFile, Recentre
from evorules._cli.reading import DataFile, Reading
from evorules._common.csv_output import as_text, label_cells, write_rows
from evorules._common.outputs import check_outputs

if TYPE_CHECKING:
    from evorules._data.table import Table
    from evorules._model.model import Model


def predict(
    model_file: ModelFile,
    data: DataFile,
    *,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add each row's reasons, the strongest first.")
    ] = False,
    id_column: Annotated[
        str | None, typer.Option("--id", metavar="COLUMN", help="Copy this column to the output.")
    ] = None,
    recentre: Recentre = False,
    as_is: AsIs = False,
    reading: Reading,
) -> None:
    """Print each row's label and probabilities as CSV."""
    from evorules._model.model import load
    from evorules._model.reading import as_cohort, read_for_model

    check_outputs([model_file, *reading.files(data)])
    model = load(model_file)
    header = [] if id_column is None else [as_text(id_column)]
    header += ["prediction", *(f"probability_{label}" for label in model.classes)]
    blocks = read_for_model(
        model, data, reading.options(), labelled=False, id_column=id_column, note=say
    )
    # Every row is read first, so a bad one leaves no half of a result.
    with as_cohort(model, blocks, recentre=recentre, as_is=as_is, note=say) as (model, blocks):
        write_rows(sys.stdout, [header + ["explanation"] * explain])
        for table, _, ids in blocks:
            write_rows(sys.stdout, _rows(model, table, ids, explain))


def _rows(
    model: "Model", table: "Table", ids: list[str], explain: bool
) -> Iterator[tuple[object, ...]]:
    from evorules._model import prediction

    points = model.points(table)
    probabilities = prediction.probabilities(points, model.log_odds_per_point)
    labels = label_cells(prediction.winners(model, points).tolist(), model.classes)
    explanations = [map(as_text, model.explain(table))] if explain else []
    names = [map(as_text, ids)] if ids else []
    return zip(*names, labels, *probabilities.T.tolist(), *explanations, strict=True)

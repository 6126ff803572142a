"""`evorules show`."""

from evorules._cli.console import print_json
from evorules._cli.options import Json, ModelFile
from evorules._common.outputs import check_outputs


def show(model_file: ModelFile, as_json: Json = False) -> None:
    """Print a saved model."""
    from evorules._model.model import load

    check_outputs([model_file])
    model = load(model_file)
    if not as_json:
        print(model)
        return
    print_json(
        {
            "method": model.method,
            "target": model.target,
            "classes": model.classes,
            "model": str(model),
            "features": model.features,
            "n_nodes": model.n_nodes,
            "n_comparisons": model.n_comparisons,
        }
    )

"""The errors that a user can put right."""

from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """Data, a file or a setting that cannot be used. The message is one line with the cause."""


class CohortWarning(UserWarning):
    """New rows are not on the scales of the training data, so their predictions may be wrong."""


class MissingExtraError(ImportError):
    """An optional dependency is not installed."""


def import_extra(module: str, *, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"this needs {error.name}, which is not installed; run: pip install 'evorules[{extra}]'"
        ) from error

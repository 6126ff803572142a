"""The `evorules` command: its subcommands, and how failures become exit statuses."""

import functools
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand, TyperGroup

from evorules import __version__
from evorules._cli.console import finish_standard_output, prepare_standard_streams, say
from evorules._cli.demo import demo
from evorules._cli.diff import diff
from evorules._cli.evaluate import evaluate
from evorules._cli.export import export
from evorules._cli.fit import fit
from evorules._cli.options import with_option_groups
from evorules._cli.predict import predict
from evorules._cli.refit import refit
from evorules._cli.reproduce import reproduce
from evorules._cli.score import score
from evorules._cli.show import show
from evorules._cli.stream import stream
from evorules._cli.trace import trace
from evorules._cli.tune import tune
from evorules._common.errors import InputError, MissingExtraError

COMMANDS = (
    *(demo, stream, trace, fit, refit, evaluate, predict, score, show, diff, export),
    *(tune, reproduce),
)


def _quiet_on_closed_pipe(command: Callable[..., None]) -> Callable[..., None]:
    """A reader that has had enough is no failure, though Typer would exit with status 1."""

    @functools.wraps(command)
    def run(**options: Any) -> None:
        with suppress(BrokenPipeError):
            command(**options)
            sys.stdout.flush()

    return run


class _BareFlags:
    """Typer's help would put <bool> after a flag, as if it took a value."""

    def get_params(self, ctx: Any) -> list[Any]:
        parameters = super().get_params(ctx)  # type: ignore[misc]
        for parameter in parameters:
            if getattr(parameter, "is_flag", False):
                parameter.metavar = ""
        return parameters


class _Command(_BareFlags, TyperCommand): ...


class _Group(_BareFlags, TyperGroup): ...


app = typer.Typer(
    cls=_Group, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)
for command in COMMANDS:
    app.command(cls=_Command)(_quiet_on_closed_pipe(with_option_groups(command)))


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"evorules {__version__}", flush=True)
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Evolve classifiers small enough to read."""


def main() -> None:
    prepare_standard_streams()
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _saying_each_once()
            app(prog_name="evorules")
    except (InputError, MissingExtraError) as error:
        _fail(str(error), status=2)
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        _fail(_describe(error), status=2)
    except OSError as error:
        _fail(_describe(error), status=1)
    finally:
        finish_standard_output()


def _saying_each_once() -> Callable[..., None]:
    """A warning is a note like any other, without Python's file and line."""
    say_once = functools.cache(say)
    return lambda message, *_: say_once(str(message))


def _describe(error: OSError) -> str:
    return f"{error.filename}: {error.strerror}" if error.filename else str(error)


def _fail(message: str, status: int) -> NoReturn:
    say(f"evorules: {message}")
    sys.exit(status)

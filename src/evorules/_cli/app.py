"""The `evorules` command: its subcommands, and how failures become exit statuses."""

import atexit
import functools
import gc
import sys
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib import import_module
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand, TyperGroup

from evorules import __version__
from evorules._cli.console import finish_standard_output, prepare_standard_streams, say
from evorules._cli.options import with_option_groups
from evorules._common.errors import InputError, MissingExtraError

# Each is the function of that name in the module of that name.
COMMANDS = (
    *("demo", "stream", "trace", "fit", "refit", "evaluate", "predict", "score", "show", "diff"),
    *("export", "tune", "reproduce"),
)

# At Python's default, the collector goes through the imported modules again and again.
_NEW_OBJECTS_BETWEEN_COLLECTIONS = 100_000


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


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"evorules {__version__}", flush=True)
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Evolve classifiers small enough to read."""


def build_app(names: Iterable[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        cls=_Group, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )
    app.callback()(_root)
    for name in names:
        command = getattr(import_module(f"evorules._cli.{name}"), name)
        app.command(cls=_Command)(_quiet_on_closed_pipe(with_option_groups(command)))
    return app


def main() -> None:
    gc.set_threshold(_NEW_OBJECTS_BETWEEN_COLLECTIONS)
    # Otherwise Python collects every module on its way out, for a fifth of a second.
    atexit.register(gc.freeze)
    prepare_standard_streams()
    # Only help, or a misspelt command, needs them all.
    app = build_app(set(sys.argv[1:2]) & set(COMMANDS) or COMMANDS)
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

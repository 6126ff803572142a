"""Choosing a method and varying its settings, the same way in every command."""

import json
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, TypeVar

import typer

from evorules._common.errors import InputError

Settings = TypeVar("Settings")

Assignments = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="NAME=VALUE", help="Any other setting of the method. May be repeated."
    ),
]

_WORDS = {"none": None, "true": True, "false": False}


def find_method(name: str, methods: Mapping[str, Settings]) -> Settings:
    """The default settings of the method that `--method` names."""
    if name not in methods:
        raise InputError(f"--method must be one of {', '.join(methods)}, not {name!r}")
    return methods[name]


def parse_value(text: str) -> Any:
    """A number, a JSON object, none, true or false if the text is one, and otherwise the text."""
    text = text.strip()
    if text.startswith("{"):
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            raise InputError(f'{text} is not a JSON object, such as {{"fraud": 20}}') from None
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            pass
    return _WORDS.get(text.lower(), text)


def split_assignment(assignment: str, option: str) -> tuple[str, str]:
    """The setting's name and the text after the equals sign."""
    name, _, text = assignment.partition("=")
    if not name.strip() or not text.strip():
        raise InputError(f"{option} takes NAME=VALUE, not {assignment!r}")
    return name.strip().lower().replace("-", "_"), text


def parse_assignments(assignments: Iterable[str] | None) -> dict[str, Any]:
    """The settings that `--set` options give."""
    pairs = (split_assignment(assignment, "--set") for assignment in assignments or ())
    return {name: parse_value(text) for name, text in pairs}

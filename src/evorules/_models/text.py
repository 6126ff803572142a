"""A model as text for people."""

from typing import TYPE_CHECKING

from evorules._models.expressions import Expression

if TYPE_CHECKING:
    from evorules._models.model import Model


def expression_text(expression: Expression) -> str:
    return repr(expression)


def describe(model: "Model") -> str:
    lines = [f"{term.points} {expression_text(term.expression)}" for term in model.terms]
    return "\n".join([f"{model.start} to start, for {model.classes}", *lines])


def one_line(model: "Model", width: int = 100) -> str:
    """The model on one line of at most `width` characters, for progress displays."""
    return " ".join(describe(model).split())[:width]

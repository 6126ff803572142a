"""A model as a Graphviz graph: a tree for each term, under the vote."""

from collections.abc import Iterator
from itertools import count

from evorules._model.expressions import Clip, Expression, Feature, IfNegative, Rule, children
from evorules._model.facts import special_codes
from evorules._model.model import Model
from evorules._model.notation import Notation
from evorules._model.spec import single_rule_classes

_BRANCHES = ("test", "then", "otherwise")


def to_dot(model: Model) -> str:
    notation = Notation.of(model)
    if branches := single_rule_classes(model):
        then, otherwise = (notation.label(model.classes[index]) for index in branches)
        root, edges = [f"{then} if true, else {otherwise}"], [[""]]
    else:
        starts = notation.gains(model.start, model.classes)
        root = [f"most points of {', '.join(map(notation.label, model.classes))}", *starts]
        if model.decision_points:
            root += "to decide only:", *notation.gains(model.decision_points, model.classes)
        edges = [
            [
                "if true" if isinstance(term.expression, Rule) else "times",
                *notation.gains(term.points, model.classes),
            ]
            for term in model.terms
        ]
    root += map(str, special_codes(model, notation))
    root += map(str, notation.depth())
    lines = [
        "graph [ordering=out, rankdir=LR, nodesep=0.15]",
        'node [shape=box, style=rounded, fontname="Helvetica"]',
        'edge [fontname="Helvetica", fontsize=11]',
        f"n0 [label={_label(*root)}, style=bold]",
    ]
    numbers = count(1)
    for term, edge in zip(model.terms, edges, strict=True):
        lines += _tree(term.expression, "n0", _label(*edge), notation, numbers)
    return "digraph model {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def _tree(
    node: Expression, parent: str, edge: str, notation: Notation, numbers: Iterator[int]
) -> Iterator[str]:
    name = f"n{next(numbers)}"
    lines, below = [notation.head(node)], children(node)
    if isinstance(node, Clip) and isinstance(node.operand, Feature):
        lines, below = [notation.head(node.operand), *lines], ()
    yield f"{name} [label={_label(*lines)}{', shape=ellipse' if below else ''}]"
    yield f"{parent} -> {name} [label={edge}]"
    for place, child in enumerate(below):
        branch = _BRANCHES[place] if isinstance(node, IfNegative) else ""
        yield from _tree(child, name, _label(branch), notation, numbers)


def _label(*lines: str) -> str:
    """Graphviz reads backslash escapes and HTML entities even in a quoted string."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(line.translate(escapes) for line in lines) + '"'

"""A model drawn as a tree that grows from left to right, so that long names have room."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from rich.cells import cell_len

from evorules._model.expressions import Expression, IfNegative, Rule, children, count_nodes
from evorules._model.model import Model
from evorules._model.notation import Notation
from evorules._model.spec import single_rule_classes
from evorules._model.text import one_line
from evorules._report.charts.chart import BLUE, GREY, Axes, Chart, literal, shortened

_MOST_LEAVES = 80
_LONGEST_TEXT = 64

# In inches, for a monospaced font of this size, and then in characters.
_FONT_SIZE, _CHARACTER, _LINE = 9, 0.0755, 0.3
_GAP = 5

_VOTE = {"facecolor": "#dbeaf5", "edgecolor": BLUE}
_OPERATOR = {"facecolor": "#eceff2", "edgecolor": "none"}
_LEAF = {"facecolor": "white", "edgecolor": GREY}


@dataclass(frozen=True)
class _Node:
    text: str
    style: dict[str, str]
    branches: Sequence["_Node"] = ()

    @property
    def n_leaves(self) -> int:
        return sum(branch.n_leaves for branch in self.branches) or 1

    @property
    def width(self) -> int:
        return cell_len(self.text) + max((_GAP + each.width for each in self.branches), default=0)


def tree(model: Model) -> Chart:
    """In a model too large to read, the deepest parts are only counted."""
    depth = _MOST_LEAVES
    while (root := _outline(model, depth)).n_leaves > _MOST_LEAVES and depth:
        depth -= 1
    width, height = root.width + 3, root.n_leaves + 0.2

    def draw(ax: Axes) -> None:
        _draw(ax, root, 0, count())
        ax.set(xlim=(-1.5, width - 1.5), ylim=(height - 0.6, -0.6))
        ax.set_axis_off()

    return Chart(draw, (0.1 + _CHARACTER * width, 0.1 + _LINE * height))


def _outline(model: Model, depth: int) -> _Node:
    notation = Notation.of(model)

    def vote(text: str, branches: Sequence[_Node] = ()) -> _Node:
        return _Node(shortened(text, _LONGEST_TEXT), _VOTE, branches)

    if not model.terms:
        return vote(one_line(model))
    parts = [_part(term.expression, notation, depth) for term in model.terms[:_MOST_LEAVES]]
    if outcomes := single_rule_classes(model):
        then, otherwise = (notation.label(model.classes[index]) for index in outcomes)
        return vote(f"{then} if true, else {otherwise}", parts)
    branches = []
    if any(model.start):
        branches.append(vote(f"{', '.join(notation.gains(model.start, model.classes))} always"))
    for term, part in zip(model.terms, parts, strict=False):
        link = "if" if isinstance(term.expression, Rule) else "times"
        gains = ", ".join(notation.gains(term.points, model.classes))
        branches.append(vote(f"{gains} {link}", [part]))
    if n_left_out := len(model.terms) - len(parts):
        branches.append(vote(f"… {n_left_out:,} more terms"))
    return vote("most points", branches)


def _part(node: Expression, notation: Notation, depth: int, role: str = "") -> _Node:
    if not (below := children(node)):
        return _Node(role + shortened(notation.head(node), _LONGEST_TEXT), _LEAF)
    if not depth:
        return _Node(f"{role}… {count_nodes(node):,} nodes", _OPERATOR)
    roles = ("test: ", "then: ", "else: ") if isinstance(node, IfNegative) else [""] * len(below)
    branches = [_part(each, notation, depth - 1, r) for each, r in zip(below, roles, strict=True)]
    return _Node(role + notation.head(node), _OPERATOR, branches)


def _draw(ax: Axes, node: _Node, left: float, free_lines: Iterator[int]) -> float:
    """Draw the node and all below it, and give the line that it stands on."""
    right = left + cell_len(node.text)
    lines = [_draw(ax, branch, right + _GAP, free_lines) for branch in node.branches]
    line = (lines[0] + lines[-1]) / 2 if lines else next(free_lines)
    fork = right + _GAP / 2
    for other in lines:
        ax.plot([right, fork, fork, right + _GAP], [line, line, other, other], color=GREY, lw=1)
    ax.text(
        left,
        line,
        literal(node.text),
        va="center",
        family="monospace",
        fontsize=_FONT_SIZE,
        bbox={"boxstyle": "round,pad=0.35", "linewidth": 0.8, **node.style},
        in_layout=False,
    )
    return line

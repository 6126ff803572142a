"""New lines for a card: mutations and recombinations of its own, guided by what it gets wrong."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from random import Random

import numpy as np

from evorules._common.arrays import Floats, Floats32, Ints, enlarged
from evorules._learning.random import new_generator
from evorules._model.expressions import (
    Always,
    And,
    CardLine,
    Comparison,
    InSet,
    Not,
    Or,
    Ramp,
    Rule,
)
from evorules._model.logistic import Regression
from evorules._rules.decoding import decode_gene
from evorules._rules.kernels import histograms, recombination
from evorules._rules.kernels.bits import WORD, pack_rows, zero_bits
from evorules._rules.kernels.evolution import Buffers
from evorules._rules.kernels.fitness import N_PLANES
from evorules._rules.tables.limits import Limits
from evorules._rules.tables.sample import Sample, among
from evorules._rules.tables.shapes import categories_of, names_in, size_of

LONGEST_RULE = 5

# In one generation: the columns whose best lines are offered, the lines that are challenged, and
# the rules that are grown from nothing. After one look at all columns, the rest is on a shortlist.
_BEST_COLUMNS, _CHALLENGES, _NEW_RULES, _SHORTLIST = 10, 4, 2, 40
_MUTANTS = 16

# A rule with a place left open for a test.
Template = Callable[[Rule], Rule]


class Breeder:
    def __init__(self, sample: Sample, limits: Limits, random: Random) -> None:
        self._sample, self._grid, self._limits, self._random = sample, sample.grid, limits, random
        names = sample.grid.names
        self._usable = np.flatnonzero([name not in limits.banned for name in names])
        self._shortlist = self._usable
        self._directions = np.array([limits.directions.get(name, 0) for name in names], np.int64)
        self._scratch = histograms.Scratch.allocate(sample.n_rows)

    def offspring(self, lines: Sequence[CardLine], fitted: Regression) -> Iterator[CardLine]:
        outcomes, random = self._sample.outcomes, self._random
        gradients, hessians = outcomes.gradients(fitted.risks), outcomes.hessians(fitted.risks)
        errors = np.abs(gradients).sum(axis=1) + 1e-9
        for label in set(random.choices(range(len(errors)), errors.tolist(), k=3)):
            derivatives = np.array([gradients[label], hessians[label]])
            found = self._best_lines(derivatives, _BEST_COLUMNS, are_all_columns=True)
            parents = [self._as_rule(line) for line in (*lines, *found)]
            grown = [
                rule
                for _ in range(_NEW_RULES if parents else 0)
                for rule in self._grow(random.choice(parents), derivatives)
            ]
            yield from (*found, *grown, *self._recombine([*parents, *grown], derivatives))
        for index in random.sample(range(len(lines)), min(_CHALLENGES, len(lines))):
            weights = fitted.weights[:, 1 + index]
            [label] = random.choices(range(len(weights)), (weights**2 + 1e-9).tolist())
            # To first order, these are the gradients of the card without the line.
            lost = np.float32(weights[label]) * hessians[label] * self._sample.value(lines[index])
            lost -= hessians[label] * (lost.sum() / max(hessians[label].sum(), 1e-20))
            derivatives = np.array([gradients[label] + lost, hessians[label]])
            yield from self._challengers(lines[index], derivatives)
        for line in random.sample(lines, min(len(lines), _MUTANTS)):
            yield from (self._mutated(line), self._mutated(line))
            if isinstance(line, Ramp):
                yield from self._neighbours(line)
        read = {name for line in lines for name in names_in(line)}
        codes = [(name, code) for name, code in sorted(self._limits.special) if name in read]
        for name, code in random.sample(codes, min(len(codes), _BEST_COLUMNS)):
            yield Comparison(name, "=", code)

    def _neighbours(self, ramp: Ramp) -> Iterator[Ramp]:
        """A ramp that goes on from one end of this one, at a slope of its own."""
        knots = self._grid.knots(self._grid.position[ramp.column])
        if beyond := knots[(knots < ramp.low) | (knots > ramp.high)].tolist():
            end = self._random.choice(beyond)
            yield Ramp(ramp.column, *((end, ramp.low) if end < ramp.low else (ramp.high, end)))

    def _challengers(self, line: CardLine, derivatives: Floats32) -> Iterator[CardLine]:
        rule = self._as_rule(line)
        if not isinstance(rule, And | Or):
            yield from self._best_lines(derivatives, 2, are_all_columns=False)
        else:
            test = self._random.choice(tests_of(rule))
            yield _without(rule, test)
            yield from self._fill(partial(replaced, rule, test), derivatives)
        yield from self._grow(rule, derivatives)

    def _grow(self, rule: Rule, derivatives: Floats32) -> Iterator[Rule]:
        """Graft the best test on to the rule, then find a better one for an older test or go on."""
        random = self._random
        if not isinstance(rule, And | Or) and random.random() < 0.5:
            rule = _opposite(rule)
        join = random.choice((And, Or))
        branch = rule if random.random() < 0.7 else random.choice(tests_of(rule))
        if size_of(rule) >= LONGEST_RULE:
            return
        for child in self._fill(
            lambda new: replaced(rule, branch, join((branch, new))), derivatives
        ):
            yield child
            older = random.choice(tests_of(rule))
            yield from self._fill(partial(replaced, child, older), derivatives)
            if random.random() < 0.5:
                yield from self._fill(partial(_joined, join, child), derivatives)

    def _fill(self, template: Template, derivatives: Floats32) -> Iterator[Rule]:
        """The template with the best test in its open place, if there is any test to make."""
        tests, _ = self._scan(self._shortlist, template, derivatives, with_ramps=False)
        if tests["gain"].any():
            best = int(tests["gain"].argmax())
            yield template(self._test(self._shortlist[best], tests[best]))

    def _best_lines(
        self, derivatives: Floats32, count: int, *, are_all_columns: bool
    ) -> list[CardLine]:
        """The best test and the best ramp of the columns that have the best."""
        columns = self._usable if are_all_columns else self._shortlist
        tests, ramps = self._scan(columns, lambda test: test, derivatives, with_ramps=True)
        ranking = np.argsort(-np.maximum(tests["gain"], ramps["gain"]), kind="stable")
        chosen = ranking[:count].tolist()
        if are_all_columns:
            self._shortlist = columns[ranking[:_SHORTLIST]]
            # A column that says much the same as those on the card looks weak here, but may not be.
            chosen += self._random.sample(ranking[count:].tolist(), min(len(ranking[count:]), 4))
        lines: list[CardLine] = []
        for index in chosen:
            if tests["gain"][index]:
                test = self._test(columns[index], tests[index])
                lines.append(test.operand if isinstance(test, Not) else test)
            gain, low, high = ramps[index].item()
            if gain:
                lines.append(Ramp(self._grid.names[columns[index]], low, high))
        return lines

    def _scan(
        self, columns: Ints, template: Template, derivatives: Floats32, *, with_ramps: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        tests = np.zeros(len(columns), histograms.TEST)
        ramps = np.zeros(len(columns) * with_ramps, histograms.RAMP)
        always, at_most = (self._sample.truth(template(Always(is_so))) for is_so in (False, True))
        binned = self._sample.bins, self._grid.binning, self._directions
        histograms.scan_columns(
            *binned, columns, always, at_most, derivatives, tests, ramps, self._scratch
        )
        return tests, ramps

    def _test(self, column: int, found: np.void) -> Rule:
        return self._grid.test(column, found["kind"], found["bins"][: found["size"]].tolist())

    def _recombine(self, rules: list[Rule], derivatives: Floats32) -> Iterator[Rule]:
        """Evolve a rule by gene expression programming, from these rules' tests and opposites."""
        tests = [test for rule in rules for test in tests_of(rule)]
        parts = list(dict.fromkeys([*tests, *map(_opposite, tests)]))
        if not parts:
            return
        head, n_rows = recombination.HEAD, -(-self._sample.n_rows // WORD) * WORD
        bits = zero_bits(len(parts) + head, n_rows)
        bits[: len(parts)] = pack_rows(np.array(list(map(self._sample.truth, parts))))
        genes = np.zeros((recombination.POPULATION, 2 * head + 1), np.int16)
        best = recombination.evolve_rule(
            new_generator(self._random.getrandbits(32)),
            bits,
            np.ones(len(parts)),
            enlarged(derivatives, (2, n_rows)),
            self._limits.penalty,
            genes,
            Buffers.allocate(len(genes), head),
            np.zeros(n_rows, np.uint8),
            zero_bits(N_PLANES, n_rows),
        )
        yield decode_gene(genes[best].tolist(), parts.__getitem__)

    def _as_rule(self, line: CardLine) -> Rule:
        """A ramp gives way to a threshold somewhere on its slope."""
        if not isinstance(line, Ramp):
            return line
        marks = self._grid.marks[self._grid.position[line.column]]
        inside = marks[(marks >= line.low) & (marks < line.high)].tolist() or [line.low]
        return Comparison(line.column, ">", self._random.choice(inside))

    def _mutated(self, line: CardLine) -> CardLine:
        """The line with a ramp's end or a threshold moved, or a category in or out of a set."""
        random, grid = self._random, self._grid
        if isinstance(line, Ramp):
            knots, ends = grid.knots(grid.position[line.column]), [line.low, line.high]
            for end in random.choice(([0], [1], [0, 1])):
                ends[end] = self._near(knots, ends[end], 3)
            return Ramp(line.column, *ends) if ends[0] < ends[1] else line
        test = random.choice(tests_of(line))
        match inner := test.operand if isinstance(test, Not) else test:
            case Comparison(name, "<=" | ">" as relation, float(value)):
                marks = grid.marks[grid.position[name]]
                near = self._near(marks, value, random.choice((1, 1 + len(marks) // 16)))
                return replaced(line, test, Comparison(name, relation, near))
            case InSet(name, _) | Comparison(name, "=", str()):
                members = categories_of(inner)
                drawn = {random.choice(grid.categories(name) or sorted(members))}
                members = members ^ drawn if test != line or random.random() < 0.7 else drawn
                if 0 < len(members) <= histograms.LARGEST_SET:
                    changed = among(name, members)
                    return replaced(line, test, Not(changed) if inner is not test else changed)
        return line

    def _near(self, marks: Floats, value: float, reach: int) -> float:
        place = np.searchsorted(marks, value) + self._random.choice((-1, 1)) * self._random.randint(
            1, reach
        )
        return float(marks[place]) if 0 <= place < len(marks) else value


def tests_of(rule: Rule) -> list[Rule]:
    """What a rule's ANDs and ORs join."""
    if isinstance(rule, And | Or):
        return [test for operand in rule.operands for test in tests_of(operand)]
    return [rule]


def replaced(rule: Rule, old: Rule, new: Rule) -> Rule:
    if rule == old:
        return new
    if isinstance(rule, And | Or):
        return type(rule)(tuple(replaced(operand, old, new) for operand in rule.operands))
    return rule


def _without(rule: Rule, test: Rule) -> Rule:
    if not isinstance(rule, And | Or):
        return rule
    rest = [_without(operand, test) for operand in rule.operands if operand != test] or [test]
    return type(rule)(tuple(rest)) if len(rest) > 1 else rest[0]


def _joined(join: type[And | Or], rule: Rule, test: Rule) -> Rule:
    return join((rule, test))


def _opposite(test: Rule) -> Rule:
    """But for gaps, which fail a threshold either way."""
    match test:
        case Comparison(column, "<=" | ">" as relation, value):
            return Comparison(column, ">" if relation == "<=" else "<=", value)
        case Not(operand):
            return operand
    return Not(test)

"""A model as one C99 source file."""

import re
from collections.abc import Iterable

from evorules._common.bounds import LARGEST, SMALLEST
from evorules._common.errors import InputError
from evorules._data.cells import MISSING
from evorules._export.categories import spellings
from evorules._export.source import SourceWriter
from evorules._model.layout import time_notes
from evorules._model.model import Model

_FILE = """\
/* A classifier exported by evorules. Compile it without -ffast-math.
 *
 * x holds a row's numbers in the order of evorules_numeric, with NAN for a missing one.
 * c holds its categories in the order of evorules_categorical, in UTF-8, with NULL for a
 * missing one. Each list of names ends with NULL. Pass a date as its days since
 * 1970-01-01 UTC.
{times} */
#include <math.h>
#include <stddef.h>
#include <string.h>

#define EVORULES_N_CLASSES {n_classes}

const char *const evorules_classes[] = {classes};
const char *const evorules_numeric[] = {numeric};
const char *const evorules_categorical[] = {categorical};

{helpers}/* Writes each class's points to total. */
void evorules_points(const double x[], const char *const c[], double total[])
{{
{statements}}}

/* The index in evorules_classes of the class with the most points, the first of them in a tie. */
int evorules_predict(const double x[], const char *const c[])
{{
    double total[EVORULES_N_CLASSES];
    int best = 0;
    evorules_points(x, c, total);
    for (int other = 1; other < EVORULES_N_CLASSES; other++)
        if (total[other] > total[best])
            best = other;
    return best;
}}
"""

# Each helper's type, parameters and body. A helper may call those before it.
_HELPERS = {
    "clip": (
        "double",
        "double value, double limit",
        "return value > limit ? limit : value < -limit ? -limit : value;",
    ),
    "bound": (
        "double",
        "double value",
        f"return fabs(value) < {SMALLEST!r} ? 0.0 : clip(value, {LARGEST!r});",
    ),
    "scaled": (
        "double",
        "double value, double centre, double scale",
        "return isnan(value) ? 0.0 : bound((bound(value) - centre) / scale);",
    ),
    "divide": (
        "double",
        "double left, double right",
        "return right == 0 ? 1.0 : bound(left / right);",
    ),
    "times": (
        "double",
        "double left, double right",
        "/* volatile rounds the product, which a fused multiply-add would not. */\n"
        "    volatile double product = left * right;\n"
        "    return product;",
    ),
    "is_one_of": (
        "int",
        "const char *cell, const char *const texts[]",
        "/* Spaces around the cell do not count, and NULL is empty. */\n"
        '    const char *spaces = " \\t\\r\\n";\n'
        '    cell = cell ? cell + strspn(cell, spaces) : "";\n'
        "    for (; *texts; texts++) {\n"
        "        size_t n = strlen(*texts);\n"
        "        if (strncmp(cell, *texts, n) == 0 && cell[n + strspn(cell + n, spaces)] == 0)\n"
        "            return 1;\n"
        "    }\n"
        "    return 0;",
    ),
}

_TEMPLATES = {
    "key": "{0}",
    "true": "1",
    "false": "0",
    "and": "&&",
    "or": "||",
    "not": "(!{0})",
    "choice": "({0} ? {1} : {2})",
    "product": "times({0}, {1})",
    "no number": "(isnan({0}) != 0)",
    "no category": "is_one_of({0}, no_category)",
}

# Not a question mark, which starts a trigraph, nor a bracket, so that no text looks like a call.
_PLAIN_BYTE = re.compile(rb"[\w .,:;+\-*/=<>!#%&']")


class _CWriter(SourceWriter):
    templates = _TEMPLATES

    def is_category(self, cell: str, category: str) -> str:
        return f"is_one_of({cell}, (const char *const[]){_strings(spellings(category))})"


def to_c(model: Model) -> str:
    writer = _CWriter(model)
    statements = [
        *(["double value"] if model.terms else []),
        *([] if writer.numeric else ["(void)x"]),
        *([] if writer.categorical else ["(void)c"]),
        *(f"total[{index}] = {start!r}" for index, start in enumerate(model.start)),
        *writer.statements(),
    ]
    if any(", no_category)" in statement for statement in statements):
        statements.insert(
            0, f"static const char *const no_category[] = {_strings(sorted(MISSING))}"
        )
    body = "".join(f"    {statement};\n" for statement in statements)
    return _FILE.format(
        times="".join(f" * {note}\n" for note in time_notes(model, _in_comment)),
        n_classes=len(model.classes),
        classes=_strings(map(str, model.classes)),
        numeric=_strings(writer.numeric),
        categorical=_strings(writer.categorical),
        helpers=_helpers_called_by(body),
        statements=body,
    )


def _helpers_called_by(body: str) -> str:
    """Compilers warn of a static function that nothing calls."""
    helpers = ""
    for name, (kind, parameters, code) in reversed(_HELPERS.items()):
        if f"{name}(" in helpers + body:
            helpers = f"static {kind} {name}({parameters})\n{{\n    {code}\n}}\n\n{helpers}"
    return helpers


def _in_comment(name: str) -> str:
    return _string(name).replace("/", "\\057")


def _strings(texts: Iterable[str]) -> str:
    return f"{{{', '.join([*map(_string, texts), 'NULL'])}}}"


def _string(text: str) -> str:
    if "\0" in text:
        raise InputError(f"a C string cannot hold the NUL character in {text!r}")
    pieces = (
        chr(byte) if _PLAIN_BYTE.match(bytes([byte])) else f"\\{byte:03o}" for byte in text.encode()
    )
    return f'"{"".join(pieces)}"'

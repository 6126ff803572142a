"""The two reference pages say what the package has: no more, no less, and the same defaults."""

import inspect
import re
from operator import attrgetter
from pathlib import Path

import pytest
import typer

import evorules
import evorules.plot
import evorules.river
import evorules.spark
from evorules._cli.app import build_app
from tests.estimators.conftest import NAMES, customers, quick

DOCS = Path(__file__).parents[1] / "docs"
API = " ".join((DOCS / "api.md").read_text(encoding="utf-8").split())
COMMANDS = typer.main.get_command(build_app()).commands
SECTIONS = {
    section.partition("\n")[0]: section
    for section in (DOCS / "commands.md").read_text(encoding="utf-8").split("\n## ")
}


def signature(function):
    """As the page has it: without types, `self`, or the keywords that river passes on unused."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self" and parameter.kind != parameter.VAR_KEYWORD
    ]
    return str(inspect.Signature(parameters))


IN_MODULES = [f"{m}.{name}" for m in ("plot", "spark") for name in getattr(evorules, m).__all__]


@pytest.mark.parametrize("name", evorules.__all__ + IN_MODULES)
def test_each_public_name_is_listed_with_its_signature(name):
    if name in ("Model", "InputError", "CohortWarning"):  # which users do not make
        assert f"`{name}`" in API
    else:
        assert name + signature(attrgetter(name)(evorules)) in API


def test_the_public_modules_are_those_listed():
    found = {path.stem for path in Path(evorules.__file__).parent.glob("[a-z]*.py")}
    assert found == set(re.findall(r"`evorules\.([a-z]+)`", API))


def own_members(estimator):
    """What it has beyond scikit-learn's or river's base classes and their metadata routing."""
    ours = [cls for cls in type(estimator).__mro__ if cls.__module__.startswith("evorules")]
    names = set(vars(estimator)).union(*map(vars, ours))
    return [name for name in names if not re.match(r"_|set_\w+_request", name)]


def assert_members_are_listed(estimator):
    for name in own_members(estimator):
        member = getattr(estimator, name)
        assert f"`{name}{signature(member) if inspect.ismethod(member) else ''}`" in API


@pytest.mark.parametrize("name", NAMES)
def test_each_member_of_an_estimator_is_listed(name):
    assert_members_are_listed(quick(name).fit(*customers(50)))


@pytest.mark.parametrize("name", evorules.river.__all__)
def test_a_river_class_is_listed_and_has_the_parameters_of_its_namesake(name):
    assert f"`river.{name}`" in API
    model, parameters = getattr(evorules.river, name)(), getattr(evorules, name)().get_params()
    assert_members_are_listed(model)
    parameters["seed"] = parameters.pop("random_state")
    assert model._get_params() == parameters


def test_the_listed_members_of_a_model_and_the_listed_plots_exist():
    members = re.findall(r"`model\.(\w+)(\([^`]*\))?`", API)
    assert len(members) > 5
    for name, arguments in members:
        member = getattr(evorules.Model, name)
        assert arguments == (signature(member) if callable(member) else "")
    assert set(re.findall(r"`plot\.(\w+)", API)) == set(evorules.plot.__all__)


def options_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][\w-]*", text))


def test_the_sections_are_the_commands():
    assert [title for title in SECTIONS if title.islower()] == list(COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_commands_section_has_exactly_its_options(name):
    text = SECTIONS[name]
    if "(#reading-options)" in text:
        text += SECTIONS["Reading options"]
    spellings = [word for p in COMMANDS[name].params for word in (*p.opts, *p.secondary_opts)]
    assert options_in(text) == options_in(" ".join(spellings))

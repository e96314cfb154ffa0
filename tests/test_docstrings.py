"""Every public name is in the reference, with its arguments, its result and an example."""

import inspect
import re
from functools import cached_property
from importlib import import_module
from pathlib import Path

import pytest
from pages import ROOT

import feedline as fl

PACKAGE = Path(fl.__file__).parent
NEEDING_EXTRAS = ("feedline.nn", "feedline.ray")


def public_modules():
    for path in sorted(PACKAGE.rglob("*.py")):
        if re.search(r"^__all__", path.read_text(), re.MULTILINE):
            parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
            name = ".".join(parts).removesuffix(".__init__")
            yield pytest.param(name, marks=[pytest.mark.frameworks] * (name in NEEDING_EXTRAS))


def is_ours(thing):
    return str(getattr(thing, "__module__", "")).startswith("feedline")


def names_of(module):
    """The module's public functions and classes. Its aliases and submodules are left out."""
    module = import_module(module)
    return {name: thing for name in module.__all__ if is_ours(thing := getattr(module, name))}


def members_of(kind):
    for name, member in inspect.getmembers(kind):
        is_property = isinstance(member, property | cached_property)
        if name[0] != "_" and (is_property or (inspect.isroutine(member) and is_ours(member))):
            yield name, member


def section(docstring, title):
    found = re.search(rf"^{title}:\n((?:    .*\n|\n)+)", docstring + "\n", re.MULTILINE)
    return found[1] if found else ""


def faults_of(thing):
    docstring = inspect.cleandoc(thing.__doc__ or "")
    if not docstring.partition("\n\n")[0].endswith("."):
        yield "no opening sentence"
    is_class = inspect.isclass(thing)
    is_error = is_class and issubclass(thing, Exception)
    if not callable(thing) or (is_error and "__init__" not in vars(thing)):
        return
    signature = inspect.signature(thing)
    listed = section(docstring, "Args") + section(docstring, "Attributes") * is_class
    described = set(re.findall(r"^    \**(\w+): ", listed, re.MULTILINE))
    arguments = set(signature.parameters) - {"self"}
    yield from (f"{name} is not described" for name in sorted(arguments - described))
    stale = set(re.findall(r"^    \**(\w+): ", section(docstring, "Args"), re.MULTILINE))
    yield from (f"{name} is no argument" for name in sorted(stale - arguments))
    gives = not is_class and signature.return_annotation not in (None, "None")
    if gives and not section(docstring, "(?:Returns|Yields)"):
        yield "no result"
    is_result = is_class and (issubclass(thing, tuple) or section(docstring, "Attributes"))
    if not (is_error or is_result or ">>> " in section(docstring, "Examples")):
        yield "no example"


@pytest.mark.parametrize("module", list(public_modules()))
def test_each_public_name_has_its_arguments_result_and_example(module):
    public = names_of(module)
    for name, kind in list(public.items()):
        if inspect.isclass(kind):
            public |= {f"{name}.{own}": member for own, member in members_of(kind)}
    faults = [f"{name}: {fault}" for name, thing in public.items() for fault in faults_of(thing)]
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("module", list(public_modules()))
def test_each_public_name_is_on_a_page_of_the_reference(module):
    pages = "".join(page.read_text() for page in (ROOT / "docs" / "api").glob("*.md"))
    shown = set(re.findall(r"^::: (\S+)", pages, re.MULTILINE))
    missing = [
        name
        for name, thing in names_of(module).items()
        if not {module, f"{module}.{name}"} & shown
        and not (getattr(fl, name, None) is thing and f"feedline.{name}" in shown)
    ]
    assert missing == []


def test_a_poor_docstring_is_found_out():
    def poor(rows, *, seed) -> int:
        """Counts

        Args:
            rows: The rows.
            size: A former argument.
        """

    assert list(faults_of(poor)) == [
        "no opening sentence",
        "seed is not described",
        "size is no argument",
        "no result",
        "no example",
    ]

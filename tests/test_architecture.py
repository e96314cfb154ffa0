"""The rules of docs/architecture.md, whose table of layers is the one that is enforced."""

import ast
import graphlib
import re
from collections import Counter
from functools import cache
from pathlib import Path

from pages import ROOT

import feedline as fl

PACKAGE = Path(fl.__file__).parent


@cache
def modules():
    found = {}
    for path in PACKAGE.rglob("*.py"):
        parts = path.relative_to(PACKAGE).with_suffix("").parts
        name = ".".join(("feedline", *parts)).removesuffix(".__init__")
        found[name] = ast.parse(path.read_text())
    return found


def imports_of(name):
    """All of them, be they inside a function or under TYPE_CHECKING."""
    for node in ast.walk(modules()[name]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in modules())
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{name} has a relative import"
            for alias in node.names:
                candidates = f"{node.module}.{alias.name}", node.module
                yield from [module for module in candidates if module in modules()][:1]


def classes():
    for name, tree in modules().items():
        yield from ((name, node) for node in ast.walk(tree) if isinstance(node, ast.ClassDef))


def layers():
    page = (ROOT / "docs" / "architecture.md").read_text()
    table = page.partition("| in `src/feedline` |")[2].partition("\n\n")[0]
    cells = re.findall(r"^\| (`.*?) \|", table, re.MULTILINE)
    return [name for cell in cells for name in re.findall(r"`(\w+)/?`", cell)]


def layer_of(module):
    return [*module.split("."), "__init__"][1]


def test_the_manual_names_every_folder_and_root_module():
    assert sorted(layers()) == sorted({layer_of(name) for name in modules()})


def test_a_layer_imports_only_what_stands_above_it():
    place = {layer: number for number, layer in enumerate(layers())}
    downwards = {
        (name, imported)
        for name in modules()
        for imported in imports_of(name)
        if place[layer_of(imported)] > place[layer_of(name)]
    }
    assert downwards == set()


def test_there_is_no_import_circle():
    graph = {name: set(imports_of(name)) for name in modules()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(graph)


def test_one_name_means_one_class():
    names = Counter(node.name.lstrip("_") for _, node in classes())
    assert [name for name, count in names.items() if count > 1] == []


def test_each_class_says_what_it_is():
    assert [(name, node.name) for name, node in classes() if not ast.get_docstring(node)] == []


def test_no_subclass_skips_the_constructor_of_its_parent():
    def constructor(node):
        return next((f for f in node.body if getattr(f, "name", "") == "__init__"), None)

    by_name = {node.name: node for _, node in classes()}

    def inherits_one(node):
        parents = [by_name[name] for name in map(ast.unparse, node.bases) if name in by_name]
        return any(constructor(p) or inherits_one(p) for p in parents if p is not node)

    skipping = [
        name
        for name, node in by_name.items()
        if constructor(node) and inherits_one(node)
        if "super().__init__(" not in ast.unparse(constructor(node))
    ]
    assert skipping == []


def test_the_adapters_use_no_private_name_of_the_loader():
    private = [
        (name, ast.unparse(node))
        for name, tree in modules().items()
        if name.startswith("feedline.loader.adapters")
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and re.search(r"loader\._[a-z]", ast.unparse(node))
    ]
    assert private == []

"""Rules of the source that no linter checks."""

import ast
import re
from collections import Counter
from pathlib import Path

import leanfit
from leanfit._core.estimator import Estimator
from leanfit._models import MODELS

SOURCE = Path(leanfit.__file__).parent
TREES = {path.relative_to(SOURCE): ast.parse(path.read_bytes()) for path in SOURCE.rglob("*.py")}


def test_no_two_public_classes_share_a_name():
    nodes = (node for tree in TREES.values() for node in ast.walk(tree))
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and name[0] != "_"] == []


def test_code_around_the_models_reads_none_of_their_private_attributes():
    around = {"cli", "comparison", "export", "formula", "plot", "storage"}
    found = [
        f"{path}: {ast.unparse(node)}"
        for path, tree in TREES.items()
        for node in ast.walk(tree)
        if path.parts[0] in around and isinstance(node, ast.Attribute)
        if node.attr[0] == "_"
        and not node.attr.endswith("__")
        and ast.unparse(node.value) != "self"
    ]
    assert found == []


def test_every_exported_estimator_is_in_the_list_of_models():
    exported = {name: getattr(leanfit, name) for name in leanfit.__all__}
    classes = {name for name, each in exported.items() if isinstance(each, type)}
    assert classes == {name for name, kind in MODELS.items() if kind.module == "leanfit"}
    assert all(issubclass(exported[name], Estimator) for name in classes)


def test_the_tests_do_not_import_the_benchmarks():
    statement = re.compile(r"^\s*(from|import) benchmarks", re.MULTILINE)
    paths = Path(__file__).parent.rglob("*.py")
    assert [path for path in paths if statement.search(path.read_text("utf-8"))] == []

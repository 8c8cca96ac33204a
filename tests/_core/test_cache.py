"""The cache of kernels: any fault or relevant edit means a compilation, and nothing else does."""

import errno
import importlib
import os
import subprocess
import sys

import numba
import numpy as np
import pytest
from numba.core import caching, compiler, runtime, serialize

from leanfit._core import cache
from leanfit._core import compile as decorators

SOURCES = {
    "mini_steps": '''
from typing import NamedTuple

import numpy as np

from leanfit._core.compile import kernel, step

FACTOR = 2
OFFSET = 100
TABLE = np.array([0, 1000])
UNUSED = 7


class Pair(NamedTuple):
    """Two numbers."""

    first: int
    second: int


class Built(NamedTuple):
    low: int
    high: int


@step
def scale(x, shift=0):
    """Multiply."""
    if x is None:
        return None
    return FACTOR * x + shift


@step
def difference(a, b):
    return a - b


@kernel
def nested(x):
    return x + 0 * x


@step
def unrelated(x):
    return x - UNUSED
''',
    "mini": """
import mini_steps
from leanfit._core.compile import kernel
from mini_steps import TABLE, Built, difference, nested, scale


@kernel
def total(pair):
    # Every kind of dependency.
    built = Built(1, 2)
    rest = mini_steps.OFFSET + TABLE[1] + difference(a=5, b=4)
    return scale(pair.first) + nested(pair.second) + built.low + rest


@kernel
def double(x):
    return 2 * x
""",
}
TOTAL = 2 * 3 + 10 + 1 + 100 + 1000 + 1


class Project:
    """Two modules on disk. Importing them again gives new kernels, as a new process would."""

    def __init__(self, folder):
        self.folder = folder
        for name, source in SOURCES.items():
            (folder / f"{name}.py").write_text(source)

    def edit(self, old, new):
        (path,) = (path for path in self.folder.glob("*.py") if old in path.read_text())
        path.write_text(path.read_text().replace(old, new))

    def forget(self):
        for name in SOURCES:
            sys.modules.pop(name, None)

    def load(self):
        self.forget()
        return importlib.import_module("mini")

    def double(self, x):
        """Return the result, and whether it took a compilation."""
        kernel = self.load().double
        return kernel(x), not kernel.stats.cache_hits

    def total(self):
        """Return the result, and whether it took a compilation."""
        module = self.load()
        return module.total(module.mini_steps.Pair(3, 10)), not module.total.stats.cache_hits

    def files(self):
        return sorted(self.folder.rglob("kernels/*"))

    def start(self, code, **environment):
        command = [
            sys.executable,
            "-B",
            "-c",
            f"import sys; sys.path[0] = {str(self.folder)!r}\n{code}",
        ]
        environment = os.environ | {"NUMBA_CACHE_DIR": ""} | environment
        pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
        return subprocess.Popen(command, env=environment, text=True, **pipes)

    def run(self, code, **environment):
        return self.start(code, **environment).communicate()[0].split()


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    numba.config.reload_config()
    project = Project(tmp_path)
    yield project
    project.forget()
    monkeypatch.undo()
    numba.config.reload_config()


def test_each_signature_is_compiled_once(project):
    assert [project.double(3), project.double(0.25)] == [(6, True), (0.5, True)]
    assert [project.double(3), project.double(0.25)] == [(6, False), (0.5, False)]


def test_another_process_loads_the_code_without_importing_the_compiler(project):
    project.total()
    code = """
import mini
print(mini.total(mini.mini_steps.Pair(3, 10)), "numba.np.linalg" in sys.modules)
"""
    assert project.run(code, PYTHONHASHSEED="1") == [str(TOTAL), "False"]
    assert project.run(code, NUMBA_BOUNDSCHECK="1") == [str(TOTAL), "True"]


HARMLESS_EDITS = {
    "a docstring": ('"""Multiply."""', '"""Multiply\n\n    by a factor."""'),
    "a docstring removed": ('"""Multiply\n\n    by a factor."""', ""),
    "a docstring added": ("def total(pair):\n", 'def total(pair):\n    """Add."""\n'),
    "a record's docstring": ("Two numbers.", "A pair."),
    "a comment": ("# Every kind", "# One line more.\n    # Every kind"),
    "another step": ("x - UNUSED", "x + UNUSED"),
    "another kernel": ("2 * x", "3 * x"),
    "another constant": ("UNUSED = 7", "UNUSED = 8\nfirst = 1"),
}


def test_edits_that_cannot_affect_a_kernel_compile_nothing(project):
    assert project.total() == (TOTAL, True)
    for name, edit in HARMLESS_EDITS.items():
        project.edit(*edit)
        assert project.total() == (TOTAL, False), name


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        pytest.param("+ rest", "- rest", -2202, id="the kernel"),
        pytest.param("a=5, b=4", "b=5, a=4", -2, id="keywords"),
        pytest.param("FACTOR * x", "FACTOR * x * x", 12, id="a step in another file"),
        pytest.param("shift=0", "shift=5", 5, id="a step's default"),
        pytest.param(
            "(a, b):\n    return a - b", "(b, a):\n    return b - a", -2, id="a step's parameters"
        ),
        pytest.param("0 * x", "1 * x", 10, id="a kernel that it calls"),
        pytest.param("FACTOR = 2", "FACTOR = 3", 3, id="a step's constant"),
        pytest.param("FACTOR = 2", "FACTOR = 2.0", 0, id="a constant's type"),
        pytest.param("OFFSET = 100", "OFFSET = 200", 100, id="a module's attribute"),
        pytest.param("[0, 1000]", "[0, 1001]", 1, id="an array"),
        pytest.param(
            "first: int\n    second", "second: int\n    first", 7, id="an argument's fields"
        ),
        pytest.param("low: int\n    high", "high: int\n    low", 1, id="a global's fields"),
    ],
)
def test_an_edit_that_can_affect_a_kernel_replaces_its_code(project, old, new, change):
    project.total()
    files = project.files()
    project.edit(old, new)
    assert [project.total(), project.total()] == [(TOTAL + change, True), (TOTAL + change, False)]
    assert project.files() == files


@pytest.mark.parametrize("options", ["_KERNEL_OPTIONS", "_STEP_OPTIONS"])
def test_new_options_recompile(project, monkeypatch, options):
    project.double(3)
    monkeypatch.setitem(getattr(decorators, options), "fastmath", {"nsz"})
    assert project.double(3) == (6, True)


def test_a_new_numba_recompiles(project, monkeypatch):
    project.double(3)
    monkeypatch.setattr(numba, "__version__", "99.0.0")
    assert project.double(3) == (6, True)


def test_code_that_mixes_old_and_new_values_of_a_constant_is_not_saved(project):
    module = project.load()
    module.total(module.mini_steps.Pair(3, 10))
    module.mini_steps.FACTOR = 3
    # A new signature for the kernel, but not for its step, which Numba does not compile again.
    module.total(module.mini_steps.Pair(3, 10.0))
    project.edit("FACTOR = 2", "FACTOR = 3")
    module = project.load()
    assert module.total(module.mini_steps.Pair(3, 10.0)) == TOTAL + 3


def test_a_global_is_found_in_an_inner_function_and_among_hundreds_of_names(project):
    names = [f"N{number}" for number in range(300)]
    project.edit("import mini_steps", f"import mini_steps\n{' = '.join(names)} = 1\nINNER = 1")
    project.edit("return 2 * x", f"return (lambda y: y * INNER)(x) + {' + '.join(names)}")
    assert [project.double(3), project.double(3)] == [(303, True), (303, False)]
    project.edit("INNER = 1", "INNER = 2")
    assert project.double(3) == (306, True)
    project.edit("INNER = 2", "INNER = 2; N299 = 0")
    assert project.double(3) == (305, True)


def test_a_kernel_with_a_global_of_unknown_kind_is_not_cached(project):
    project.edit("import mini_steps", "import enum, mini_steps\nKind = enum.IntEnum('Kind', 'A B')")
    project.edit("2 * x", "Kind.B.value * x")
    assert project.double(3) == (6, True)
    project.edit("'A B'", "'B A'")
    assert project.double(3) == (3, True)


def flip_a_bit(content):
    position = len(content) // 4
    return content[:position] + bytes([content[position] ^ 1]) + content[position + 1 :]


@pytest.mark.parametrize(
    "damage",
    [
        lambda _: b"",
        lambda content: content[:-100],
        lambda content: bytes(len(content)),
        flip_a_bit,
    ],
    ids=["empty", "truncated", "zeroed", "one bit"],
)
def test_a_damaged_file_is_replaced(project, damage):
    project.double(3)
    (path,) = project.files()
    path.write_bytes(damage(path.read_bytes()))
    assert [project.double(3), project.double(3)] == [(6, True), (6, False)]


def test_the_code_of_another_signature_is_not_loaded(project):
    project.double(3), project.double(0.25)
    first, second = project.files()
    contents = first.read_bytes(), second.read_bytes()
    first.write_bytes(contents[1]), second.write_bytes(contents[0])
    assert [project.double(3), project.double(0.25)] == [(6, True), (0.5, True)]


@pytest.mark.parametrize("failing", ["fsync", "replace"])
def test_a_failed_write_neither_raises_nor_revives_old_code(project, monkeypatch, failing):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    project.double(3)
    project.edit("2 * x", "5 * x")
    with monkeypatch.context() as patch:
        patch.setattr(os, failing, fail)
        assert project.double(3) == (15, True)
    assert len(project.files()) == 1
    assert [project.double(3), project.double(3)] == [(15, True), (15, False)]


def test_a_file_in_the_place_of_the_folder_means_no_cache(project):
    (project.folder / "__pycache__").mkdir()
    (project.folder / "__pycache__" / "kernels").touch()
    assert [project.double(3), project.double(3)] == [(6, True), (6, True)]


def test_first_compilations_at_once_leave_the_right_code(project):
    # Each process stops just before its rename, until all have written their files.
    code = """
import os, mini
def replace(*paths, replace=os.replace):
    print("written", flush=True), sys.stdin.read(), replace(*paths)
os.replace = replace
print(mini.double({}))
"""
    processes = [project.start(code.format(x)) for x in (3, 4, 0.25)]
    assert [process.stdout.readline() for process in processes] == ["written\n"] * 3
    assert [process.communicate()[0] for process in processes] == ["6\n", "8\n", "0.5\n"]
    assert [project.double(3), project.double(0.25)] == [(6, False), (0.5, False)]
    assert len(project.files()) == 2


def test_the_oldest_files_are_removed(project):
    project.double(3)
    (first,) = project.files()
    leftovers = [first.with_name(f".{age}.part") for age in range(cache._MOST_FILES)]
    for age, path in enumerate(leftovers):
        path.touch()
        os.utime(path, (10_000 - age, 10_000 - age))
    project.double(0.25)
    assert [path for path in leftovers if not path.exists()] == leftovers[-2:]
    assert [project.double(3), project.double(0.25)] == [(6, False), (0.5, False)]


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (compiler.CompileResult, "_rebuild"),
        (compiler.CompileResult, "_reduce"),
        (serialize, "dumps"),
        (runtime, "rtsys"),
    ],
    ids=["_rebuild", "_reduce", "dumps", "rtsys"],
)
def test_a_numba_without_a_private_name_compiles_each_time(project, monkeypatch, owner, name):
    numba.njit(lambda: 0)()  # Lets Numba finish its own imports.
    monkeypatch.delattr(owner, name)
    assert [project.double(3), project.double(3)] == [(6, True), (6, True)]


def test_a_numba_with_other_hooks_compiles_each_time(project, monkeypatch):
    monkeypatch.setattr(caching.NullCache, "save_overload", lambda self, sig, cres, extra=0: None)
    assert [project.double(3), project.double(3)] == [(6, True), (6, True)]
    assert project.files() == []


def test_a_numba_without_the_private_options_compiles_without_them(project):
    code = """
from numba.core.cpu import CPUTargetOptions
for owner in CPUTargetOptions.__mro__:
    for name in {"_nrt", "no_cfunc_wrapper"} & set(vars(owner)):
        delattr(owner, name)
import numba, mini
print(mini.total(mini.mini_steps.Pair(3, 10)), "_nrt" in mini.total.targetoptions)
"""
    assert project.run(code) == [str(TOTAL), "False"]


def test_this_numba_has_the_private_options():
    with pytest.raises(numba.core.errors.NumbaError, match="NRT"):
        decorators.kernel(lambda: np.zeros(3).sum())()


def test_kernels_run_as_plain_python_when_numba_is_turned_off(project):
    assert project.run("import mini; print(mini.double(3))", NUMBA_DISABLE_JIT="1") == ["6"]

"""A digest of all that Numba reads when it compiles a function.

That is the function's bytecode and the values of the globals that it uses, which include the
functions that it calls. Docstrings, comments and line numbers are left out.
"""

import builtins
import dis
import functools
import hashlib
from types import CodeType, EllipsisType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np

# Numba has its own implementation of what these offer, so a name identifies it.
_LIBRARIES = {"builtins", "cmath", "math", "numba", "numpy"}

_first_fingerprints: dict[FunctionType, str] = {}


def fingerprint(value: Any) -> str:
    """Return a digest of a function, a constant or a Numba type, the same in every process.

    Raises
    ------
    ValueError
        If a change to the value could go unnoticed.
    """
    return hashlib.sha256(repr(_describe(value)).encode()).hexdigest()


def _describe(value: Any) -> object:
    """Reduce a value to an object whose repr identifies it."""
    match value:
        case (
            None
            | EllipsisType()
            | int()
            | float()
            | complex()
            | str()
            | bytes()
            | slice()
            | np.dtype()
        ):
            return value
        case np.ndarray() | np.generic():
            return value.dtype, value.shape, value.strides, value.tobytes()
        case tuple() | list():
            return _describe(type(value)), [_describe(item) for item in value]
        case set() | frozenset():
            return sorted(map(fingerprint, value))
        case dict():
            return _describe(list(value.items()))
        case CodeType():
            return _read_code(value)[0]
        case numba.types.BaseTuple():
            return _describe([getattr(value, "instance_class", tuple), *value])
        case numba.types.Type():
            return str(value)
        case type() if hasattr(value, "_fields"):
            return (
                value.__module__,
                value.__qualname__,
                value._fields,
                _describe(value.__new__.__defaults__),
            )
    # NumPy's ufuncs have no __module__ before version 2.2.
    module = "numpy" if isinstance(value, np.ufunc) else getattr(value, "__module__", None)
    if str(module).partition(".")[0] in _LIBRARIES:
        return module, value.__name__
    if numba.extending.is_jitted(value):
        return "kernel", _function_fingerprint(value.py_func)
    if isinstance(value, FunctionType):
        return _function_fingerprint(value)
    raise ValueError(f"Cannot tell when {value!r} changes.")


def _function_fingerprint(function: FunctionType) -> str:
    code, paths = _read_code(function.__code__)
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    values = [_look_up(path, function.__globals__) for path in paths]
    name = function.__module__, function.__qualname__
    digest = fingerprint(
        [name, code, function.__defaults__, function.__kwdefaults__, cells, values]
    )
    # Numba reuses a function that it has compiled, with the values that its globals had then.
    if _first_fingerprints.setdefault(function, digest) != digest:
        raise ValueError(f"A global of {function.__qualname__} changed while Python was running.")
    return digest


@functools.cache
def _read_code(code: CodeType) -> tuple[str, list[list[str]]]:
    """Return a digest of the bytecode, and the globals that it reads, such as ``["np", "pi"]``."""
    operations: list[object] = []
    paths: list[list[str]] = []
    path: list[str] = []
    for instruction in dis.get_instructions(code):
        if instruction.opname == "LOAD_GLOBAL":
            paths.append(path := [instruction.argval])
        elif instruction.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            path.append(instruction.argval)
        elif instruction.opname != "EXTENDED_ARG":
            path = []
        argument: object = instruction.arg
        if instruction.opcode in dis.hasconst:
            # By value, since a docstring is among the constants and shifts their positions.
            constant = code.co_consts[instruction.arg or 0]
            argument = _describe(constant)
            if isinstance(constant, CodeType):
                paths += _read_code(constant)[1]
        operations.append((instruction.opcode, argument))
    parameters = code.co_varnames, code.co_argcount, code.co_kwonlyargcount
    return fingerprint(repr([operations, parameters, code.co_names, code.co_exceptiontable])), paths


def _look_up(path: list[str], namespace: dict[str, Any]) -> Any:
    """Return a global's value or, if that is a module, the value of its attribute."""
    name, *attributes = path
    value = namespace[name] if name in namespace else getattr(builtins, name)
    while attributes and isinstance(value, ModuleType):
        value = getattr(value, attributes.pop(0))
    return value

"""A digest of all that Numba reads when it compiles a function.

That is the function's bytecode and the values of the globals that it uses, which include the
functions that it calls. Docstrings, comments and line numbers are left out.
"""

import builtins
import dis
import functools
import hashlib
import sys
from collections.abc import Iterator
from types import CodeType, EllipsisType, FunctionType, ModuleType, NoneType
from typing import Any

import numba
import numpy as np

# Numba has its own implementation of what these offer, so a name identifies it.
_LIBRARIES = {"builtins", "cmath", "math", "numba", "numpy"}
_LITERALS = {NoneType, EllipsisType, bool, int, float, complex, str, bytes, slice}
# Instructions that read a name, with the number of flag bits below its index.
_FLAG_BITS = {"LOAD_GLOBAL": 1, "LOAD_ATTR": int(sys.version_info >= (3, 12)), "LOAD_METHOD": 0}

_first_digests: dict[FunctionType, str] = {}


def fingerprint(value: Any) -> str:
    """Return a digest of functions, constants and Numba types, the same in every process.

    Raises
    ------
    ValueError
        If a change to the value could go unnoticed.
    """
    return _digest(_describe(value, {}))


def _digest(description: object) -> str:
    return hashlib.sha256(repr(description).encode()).hexdigest()


def _describe(value: Any, known: dict[FunctionType, str]) -> object:
    """Reduce a value to an object whose repr identifies it. `known` holds the functions so far."""
    if type(value) in _LITERALS:
        return value
    if isinstance(value, tuple | list):
        return _describe(type(value), known), [_describe(item, known) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(fingerprint, value))
    if isinstance(value, np.ndarray | np.generic):
        return str(value.dtype), value.shape, value.strides, value.tobytes()
    if isinstance(value, type) and hasattr(value, "_fields"):
        defaults = _describe(value.__new__.__defaults__, known)
        return value.__module__, value.__qualname__, value._fields, defaults
    if isinstance(value, numba.types.BaseTuple):
        return _describe([getattr(value, "instance_class", tuple), *value], known)
    if isinstance(value, numba.types.Type | np.dtype):
        return type(value).__name__, str(value)
    # NumPy's ufuncs have no __module__ before version 2.2.
    module = "numpy" if isinstance(value, np.ufunc) else getattr(value, "__module__", "")
    if module.partition(".")[0] in _LIBRARIES:
        return module, value.__name__
    if isinstance(value, FunctionType):
        if value not in known:
            known[value] = _function_digest(value, known)
        return known[value]
    if numba.extending.is_jitted(value):
        return "kernel", _describe(value.py_func, known)
    raise ValueError(f"Cannot tell when {value!r} changes.")


def _function_digest(function: FunctionType, known: dict[FunctionType, str]) -> str:
    code, paths = _read_code(function.__code__)
    values = [_look_up(path, function.__globals__) for path in paths]
    values += [cell.cell_contents for cell in function.__closure__ or ()]
    values += [function.__defaults__, *(function.__kwdefaults__ or {}).items()]
    digest = _digest([function.__module__, function.__qualname__, code, _describe(values, known)])
    # Numba reuses a function that it has compiled, with the values that its globals had then.
    if _first_digests.setdefault(function, digest) != digest:
        raise ValueError(f"A global of {function.__qualname__} changed while Python was running.")
    return digest


def _look_up(path: tuple[str, ...], namespace: dict[str, Any]) -> Any:
    """Return a global's value or, if that is a module, the value of its attribute."""
    name, *attributes = path
    value = namespace[name] if name in namespace else getattr(builtins, name)
    while attributes and isinstance(value, ModuleType):
        value = getattr(value, attributes.pop(0))
    return value


@functools.cache
def _read_code(code: CodeType) -> tuple[str, list[tuple[str, ...]]]:
    """Return a digest of the bytecode, and the globals that it reads, such as ``("np", "pi")``."""
    bytecode, constants = bytearray(code.co_code), []
    paths: list[Any] = []
    path: list[str] = []
    for offset, opcode, argument in _instructions(code):
        operation = dis.opname[opcode]
        if operation in _FLAG_BITS:
            if operation == "LOAD_GLOBAL":
                paths.append(path := [])
            path.append(code.co_names[argument >> _FLAG_BITS[operation]])
            continue
        path = []
        if opcode in dis.hasconst:
            # Take a constant by its value, since a docstring is one too and shifts the indices.
            bytecode[offset + 1], constant = 0, code.co_consts[argument]
            if isinstance(constant, CodeType):
                constant, inner_paths = _read_code(constant)
                paths += inner_paths
            constants.append(_describe(constant, {}))
    names = code.co_names, code.co_varnames, code.co_argcount, code.co_kwonlyargcount
    digest = _digest([bytecode.hex(), code.co_exceptiontable, constants, names])
    return digest, list(dict.fromkeys(map(tuple, paths)))


def _instructions(code: CodeType) -> Iterator[tuple[int, int, int]]:
    """Yield each offset, opcode and argument. `dis.get_instructions` would slow every start."""
    bytecode, extension = code.co_code, 0
    for offset in range(0, len(bytecode), 2):
        if opcode := bytecode[offset]:  # 0 marks the interpreter's inline caches.
            argument, extension = extension | bytecode[offset + 1], 0
            if opcode == dis.EXTENDED_ARG:
                extension = argument << 8
            else:
                yield offset, opcode, argument

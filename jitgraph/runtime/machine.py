"""The CPU that kernels are compiled for, and loading object code onto it. It needs llvmlite, but not Numba."""

from __future__ import annotations

import ctypes
import functools
import os
import platform
from typing import TypeVar

import llvmlite.binding as llvm

_T = TypeVar("_T")

IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
ARRAY_DATA_OFFSET = object.__basicsize__
"""A NumPy array's data pointer is the first field after the object's header, as its C API promises."""


@functools.cache
def cpu() -> tuple[str, str]:
    """The CPU's name and features. Numba's settings for compiling for another one hold here too."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    if name := os.environ.get("NUMBA_CPU_NAME"):
        return name, os.environ.get("NUMBA_CPU_FEATURES", "")
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


@functools.cache
def has(feature: str) -> bool:
    return f"+{feature}" in cpu()[1].split(",")


@functools.cache
def has_fma() -> bool:
    return has("fma") or not IS_X86


@functools.cache
def vector_bytes() -> int:
    return 64 if has("avx512bw") else 32 if has("avx2") else 16


@functools.cache
def shuffle_bytes(itemsize: int) -> int:
    """The widest vector within which one instruction can move any element to any place."""
    return vector_bytes() if itemsize >= 4 or has("avx512vbmi") else 16


def _new_target_machine() -> llvm.TargetMachine:
    name, features = cpu()
    return llvm.Target.from_default_triple().create_target_machine(name, features, opt=2, jit=True)


target_machine = functools.cache(_new_target_machine)


def immortal(value: _T) -> _T:
    """Never free `value`: the pool's threads go on using it while the interpreter shuts down."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))
    return value


@functools.cache
def _engine() -> llvm.ExecutionEngine:
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _new_target_machine())
    return immortal(engine)


def load(symbol: str, object_code: bytes) -> int:
    """The address of a function, which stays valid for the life of the process."""
    engine = _engine()
    engine.add_object_file(llvm.ObjectFileRef.from_data(object_code))
    engine.finalize_object()
    return engine.get_function_address(symbol)

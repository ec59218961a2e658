"""Launching a kernel, on the calling thread and on as many of the pool's as it deserves.

A launch is a built-in function whose body is compiled like any kernel, so that a call costs tens of nanoseconds
and no thread of the pool ever needs the GIL. The caller opens some seats and starts on its own share of the
units. Each thread that takes a seat starts on another share, and all move on to whatever is left, so a thread
that wakes late costs nothing. Idle threads spin briefly, then sleep on a lock. One launch has the pool at a
time; another that comes meanwhile runs alone.
"""

from __future__ import annotations

import ctypes
import functools
import os
import threading
from collections.abc import Callable

import numpy as np

from jitgraph.runtime import machine, threads
from jitgraph.runtime.kernels import address_of

_C_API = (
    "PyEval_SaveThread",
    "PyEval_RestoreThread",
    "PyMem_RawMalloc",
    "PyMem_RawFree",
    "PyErr_NoMemory",
    "PyBool_FromLong",
    "PyThread_allocate_lock",
    "PyThread_acquire_lock",
    "PyThread_acquire_lock_timed",
    "PyThread_release_lock",
)
# The words of a launch's description, of the pool, and of each thread's record in the pool.
_LAUNCH = ("POOL", "KERNEL", "FIRST", "LAST", "LEAST_STRIP", "MOST_SEATS", "SCRATCH_BYTES", "NUMBERS")
_POOL = ("OWNED", "OPEN_SEATS", "FINISHED", "FAILED", "DEMAND", "JOB", "ARRAYS", "SCRATCH", "SEATS")
_SERVICES = ("LIMIT", "WORK", "NAP", *_C_API)
_RECORD = ("NEXT", "ASLEEP", "LOCK")
_SLOT = {name: slot for names in (_LAUNCH, _POOL + _SERVICES, _RECORD) for slot, name in enumerate(names)}
_RECORDS_START, _RECORD_BYTES = 256, 128  # far enough apart to keep the threads off each other's cache lines

_CONSTANTS = "".join(f"{name} = {slot}\n" for name, slot in _SLOT.items()) + (
    f"RECORDS, RECORD, DATA = {_RECORDS_START}, {_RECORD_BYTES}, {machine.ARRAY_DATA_OFFSET // 8}\n"
    "SPINS, STRIPS_A_SHARE, NAP_MICROSECONDS, WORTH_WAKING = 4000, 16, 50, 24\n"
)

_WORK = """
def work(pool: int, seat: int):
    job, seats = read(pool, JOB), read(pool, SEATS)
    first, units = read(job, FIRST), read(job, LAST) - read(job, FIRST)
    strips = max(min(quotient(units, seats * read(job, LEAST_STRIP)), STRIPS_A_SHARE), 1)
    strip = quotient(units, seats * strips) + 1
    scratch = read(pool, SCRATCH) + seat * read(job, SCRATCH_BYTES)
    for turn in range(seats):
        share = modulo(seat + turn, seats)
        begin, end = first + quotient(units * share, seats), first + quotient(units * (share + 1), seats)
        start = begin + fetch_add(pool + RECORDS + RECORD * share, NEXT, strip)
        while start < end:
            if call(read(job, KERNEL), read(pool, ARRAYS), job + 8 * NUMBERS, scratch, start, min(start + strip, end)):
                write(pool, FAILED, 1)
            start = begin + fetch_add(pool + RECORDS + RECORD * share, NEXT, strip)
    return 0
"""

_SERVE = """
def serve(pool: int, record: int):
    idle = 0
    while pool:
        seat = read(pool, OPEN_SEATS)
        if seat > 0 and replace(pool, OPEN_SEATS, seat, seat - 1):
            call(read(pool, WORK), pool, seat)
            fetch_add(pool, FINISHED, 1)
            idle = 0
        elif idle < SPINS:
            idle += 1 + pause()
        else:
            exchange(record, ASLEEP, 1)
            call(read(pool, PyThread_acquire_lock), read(record, LOCK), 1)
            idle = 0
    return 0
"""

_LAUNCHER = """
def launch(description: int, arrays: int, count: int):
    job = read(description, DATA)
    pool, wanted, size = read(job, POOL), read(job, MOST_SEATS), read(job, SCRATCH_BYTES)
    seats = min(min(wanted, read(read(pool, LIMIT), 0)), read(job, LAST) - read(job, FIRST))
    memory = call(read(pool, PyMem_RawMalloc), max(seats, 1) * size + 64) if size else 1
    if not memory:
        return call(read(pool, PyErr_NoMemory))
    scratch = (memory + 63) & -64
    state = call(read(pool, PyEval_SaveThread)) if wanted else 0
    if seats > 1 and replace(pool, OWNED, 0, 1):
        write(pool, JOB, job)
        write(pool, ARRAYS, arrays)
        write(pool, SCRATCH, scratch)
        write(pool, SEATS, seats)
        write(pool, FINISHED, 0)
        write(pool, FAILED, 0)
        for seat in range(seats):
            write(pool + RECORDS + RECORD * seat, NEXT, 0)
        exchange(pool, OPEN_SEATS, seats - 1)
        # Waking a thread takes as long as a small launch, so it waits until several have asked.
        if fetch_add(pool, DEMAND, wanted) + wanted >= WORTH_WAKING:
            write(pool, DEMAND, 0)
            for seat in range(1, seats):
                record = pool + RECORDS + RECORD * seat
                if read(record, ASLEEP) and exchange(record, ASLEEP, 0):
                    call(read(pool, PyThread_release_lock), read(record, LOCK))
        call(read(pool, WORK), pool, 0)
        taken, idle = seats - 1 - exchange(pool, OPEN_SEATS, 0), 0
        while read(pool, FINISHED) < taken:
            idle += 1 + pause()
            if idle > 4 * SPINS:
                call(read(pool, PyThread_acquire_lock_timed), read(pool, NAP), NAP_MICROSECONDS, 0)
        failed = read(pool, FAILED)
        write(pool, OWNED, 0)
    else:
        failed = call(read(job, KERNEL), arrays, job + 8 * NUMBERS, scratch, read(job, FIRST), read(job, LAST))
    if wanted:
        call(read(pool, PyEval_RestoreThread), state)
    if size:
        call(read(pool, PyMem_RawFree), memory)
    return call(read(pool, PyBool_FromLong), failed)
"""

_METH_FASTCALL = 0x80


class _MethodDefinition(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("body", ctypes.c_void_p), ("flags", ctypes.c_int), ("doc", ctypes.c_char_p))


class _Pool:
    def __init__(self) -> None:
        def c_function(name: str) -> int:
            return ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value or 0

        size = _RECORDS_START + _RECORD_BYTES * threads.MOST_THREADS
        self.words = np.zeros(size // 8, np.int64)
        self.method = _MethodDefinition(b"launch", _compiled(_LAUNCHER), _METH_FASTCALL)
        machine.immortal((self, threads.limit))
        self.address: int = self.words.ctypes.data
        self.words[_SLOT["LIMIT"]] = threads.limit.ctypes.data
        for name in _C_API:
            self.words[_SLOT[name]] = c_function(name)
        bind = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
        self.bind = bind(c_function("PyCFunction_NewEx"))
        self.forget_threads()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.forget_threads)

    def forget_threads(self) -> None:
        self.size, self.lock = 1, threading.Lock()
        self.words[[_SLOT["OWNED"], _SLOT["OPEN_SEATS"]]] = self.words[_RECORDS_START // 8 :] = 0

    def held_lock(self) -> int:
        lock = ctypes.CFUNCTYPE(ctypes.c_int64)(int(self.words[_SLOT["PyThread_allocate_lock"]]))()
        ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int)(int(self.words[_SLOT["PyThread_acquire_lock"]]))(lock, 1)
        return lock

    def staff(self) -> None:
        """Start the threads that are missing. Call it before any launch that has several seats."""
        if self.size >= threads.limit[0]:
            return
        work, serve = _compiled(_WORK), ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64)(_compiled(_SERVE))
        with self.lock:
            if self.size == 1:
                self.words[[_SLOT["WORK"], _SLOT["NAP"]]] = work, self.held_lock()
            while self.size < threads.limit[0]:
                record = _RECORDS_START + _RECORD_BYTES * self.size
                self.words[record // 8 + _SLOT["LOCK"]] = self.held_lock()
                threading.Thread(
                    target=serve, args=(self.address, self.address + record), name="jitgraph", daemon=True
                ).start()
                self.size += 1


def _compiled(function: str) -> int:
    return address_of(_CONSTANTS + function, is_kernel=False)


pool = functools.cache(_Pool)


def launcher(
    kernel: int, least_strip: int, seats: int, scratch_bytes: int, numbers: bytes, units: range
) -> Callable[..., bool]:
    """A function that takes a kernel's arrays, runs it over `units`, and says whether a check failed.

    With no `seats` it keeps the GIL, which suits a kernel that takes less time than releasing it would.
    """
    threads.get_num_threads()
    header = np.array([pool().address, kernel, units.start, units.stop, least_strip, seats, scratch_bytes], np.int64)
    description = np.frombuffer(header.tobytes() + numbers, np.int64).copy()
    return pool().bind(ctypes.addressof(pool().method), description, None)

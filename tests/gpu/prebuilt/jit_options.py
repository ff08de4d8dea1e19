"""Loads PTX with each kind of JIT option, and prints their effects: `jit_options.py FILE.ptx`."""

import ctypes
import hashlib
import json
import sys
from ctypes import addressof, byref, c_int, c_void_p
from pathlib import Path

import numpy as np
from toolkit import Driver

# CUjit_option
REGISTERS, THREADS, WALL_TIME, LOG, LOG_SIZE, ERRORS, ERRORS_SIZE, LEVEL = range(8)
FROM_CONTEXT, TARGET, FALLBACK, DEBUG, VERBOSE, LINES, CACHE_MODE = range(8, 15)
MIN_BLOCKS, MAX_THREADS, OVERRIDE = range(31, 34)
# CUfunction_attribute
BLOCK_LIMIT, REGISTERS_USED = 0, 4

DRIVER = Driver()
PTX = Path(sys.argv[1]).read_bytes()
TEXT = ctypes.create_string_buffer(4096)
CASES = {
    "none": {},
    "registers": {REGISTERS: 40},
    "threads": {THREADS: 1024},
    "threads and context": {THREADS: 1024, FROM_CONTEXT: 0},
    "threads and target": {THREADS: 1024, TARGET: DRIVER.sm()},
    "target": {TARGET: DRIVER.sm()},
    "prefer PTX": {FALLBACK: 0},
    "prefer binary": {FALLBACK: 1, THREADS: 1024},
    "blocks": {MIN_BLOCKS: 4, MAX_THREADS: 256, OVERRIDE: 1},
    "log": {LOG: addressof(TEXT), LOG_SIZE: len(TEXT), VERBOSE: 1, WALL_TIME: 0},
    "level": {LEVEL: 1, LINES: 1, CACHE_MODE: 1},
    "bad PTX": {ERRORS: addressof(TEXT), ERRORS_SIZE: len(TEXT)},
}


def attribute(module, which):
    value = c_int()
    DRIVER.cuFuncGetAttribute(
        byref(value), which, DRIVER.make("cuModuleGetFunction", module, b"hungry")
    )
    return value.value


def effects(case, as_library):
    options, handle = CASES[case], c_void_p()
    image = PTX + b"nonsense" * (case == "bad PTX")
    names = (c_int * len(options))(*options)
    values = (c_void_p * len(options))(*options.values())
    TEXT.value = b""
    if as_library:
        arguments = names, values, len(options), None, None, 0
        status = DRIVER.library.cuLibraryLoadData(byref(handle), image, *arguments)
        status = status or DRIVER.library.cuLibraryGetModule(byref(handle), c_void_p(handle.value))
    else:
        status = DRIVER.library.cuModuleLoadDataEx(
            byref(handle), image, len(options), names, values
        )
    found = {"status": status, "has a log": bool(TEXT.value)}
    if not as_library:
        answers = dict(zip(options, values, strict=True))
        found["answers"] = [bool(answers.get(name)) for name in (WALL_TIME, LOG_SIZE, ERRORS_SIZE)]
        found["threads"] = answers.get(THREADS)
    if status == 0:
        result = DRIVER.apply(handle, b"hungry", np.arange(256, dtype=np.float32))
        found["bits"] = hashlib.sha256(result).hexdigest()[:8]
        found["within 40 registers"] = attribute(handle, REGISTERS_USED) <= 40
        found["block limit"] = attribute(handle, BLOCK_LIMIT)
    return found


calls = {"module": False, "library": True}
print(
    json.dumps(
        {f"{case} in a {call}": effects(case, calls[call]) for case in CASES for call in calls}
    )
)

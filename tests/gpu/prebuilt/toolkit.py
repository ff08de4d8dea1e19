"""The CUDA driver and the toolkit's libraries, through ctypes."""

import ctypes
import os
import shutil
import sys
from pathlib import Path


def library_path(name):
    """libNAME.so.N in the folder PREBUILT_LIBRARIES, else of the toolkit or of NVIDIA's wheels."""
    root = Path(shutil.which("nvcc")).resolve().parent.parent
    folders = [Path(os.environ["PREBUILT_LIBRARIES"])] if "PREBUILT_LIBRARIES" in os.environ else []
    folders += [root / "lib64", root / "lib"]
    folders += [found for place in sys.path for found in Path(place).glob("nvidia/*/lib")]
    for folder in folders:
        for found in sorted(folder.glob(f"lib{name}.so.*")):
            return found
    raise FileNotFoundError(f"lib{name}.so")


class Library:
    """Turns a function's status into an exception."""

    def __init__(self, path):
        self.library = ctypes.CDLL(str(path))

    def __getattr__(self, name):
        def call(*arguments):
            status = getattr(self.library, name)(*arguments)
            if status != 0:
                raise RuntimeError(f"{name} returned {status}")

        return call

    def make(self, name, *arguments):
        """Calls a function whose first parameter receives a handle."""
        handle = ctypes.c_void_p()
        getattr(self, name)(ctypes.byref(handle), *arguments)
        return handle


class Driver(Library):
    def __init__(self):
        super().__init__("libcuda.so.1")
        self.cuInit(0)
        self.cuCtxSetCurrent(self.make("cuDevicePrimaryCtxRetain", 0))

    def sm(self):
        major, minor = ctypes.c_int(), ctypes.c_int()
        self.cuDeviceGetAttribute(ctypes.byref(major), 75, 0)
        self.cuDeviceGetAttribute(ctypes.byref(minor), 76, 0)
        return 10 * major.value + minor.value

    def upload(self, array):
        size = ctypes.c_size_t(array.nbytes)
        pointer = self.make("cuMemAlloc_v2", size)
        self.cuMemcpyHtoD_v2(pointer, array.ctypes, size)
        return pointer

    def download(self, pointer, like):
        array = like.copy()
        self.cuCtxSynchronize()
        self.cuMemcpyDtoH_v2(array.ctypes, pointer, ctypes.c_size_t(array.nbytes))
        return array

    def apply(self, module, name, array):
        """Runs a kernel with one thread for each element of its one array."""
        pointer = self.upload(array)
        parameters = (ctypes.c_void_p * 1)(ctypes.addressof(pointer))
        kernel = self.make("cuModuleGetFunction", module, name)
        self.cuLaunchKernel(kernel, array.size // 128, 1, 1, 128, 1, 1, 0, None, parameters, None)
        return self.download(pointer, array)

"""Programs that know nothing of ffmafix: `workloads.py NAME OUTPUT.npz`.

Each gives single-precision results and their FP64 references. Random numbers have no reference.
PREBUILT_FILES is the folder in which check.py has compiled program.cu.
"""

import ctypes
import os
import subprocess
import sys
import time
from ctypes import byref, c_float, c_size_t, c_void_p
from pathlib import Path

import numpy as np
from toolkit import Driver, Library, library_path

RANDOM = np.random.default_rng(1)
RAMP = np.arange(1024, dtype=np.float32) / 1024


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def blend(x):
    x = x.astype(np.float64)
    return (x * x + 0.25) / (1.5 + x) + np.sqrt(x)


def compiled(name):
    return Path(os.environ["PREBUILT_FILES"]) / name


def cublas():
    driver = Driver()
    Library(library_path("cublasLt"))
    blas = Library(library_path("cublas"))
    handle, one, zero = blas.make("cublasCreate_v2"), byref(c_float(1)), byref(c_float(0))
    for n in (1024, 100):
        a, b = floats(n, n), floats(n, n)
        left, right, out = driver.upload(a), driver.upload(b), driver.upload(a)
        blas.cublasSgemm_v2(handle, 0, 0, n, n, n, one, left, n, right, n, zero, out, n)
        yield driver.download(out, a), b.astype(np.float64) @ a
        blas.cublasSgemv_v2(handle, 0, n, n, one, left, n, right, 1, zero, out, 1)
        yield driver.download(out, b[0]), b[0].astype(np.float64) @ a
        blas.cublasSaxpy_v2(handle, n * n, byref(c_float(0.3)), left, 1, right, 1)
        yield driver.download(right, b), 0.3 * a.astype(np.float64) + b


def large_sgemm():
    driver, n = Driver(), 4096
    Library(library_path("cublasLt"))
    blas = Library(library_path("cublas"))
    handle, one, zero = blas.make("cublasCreate_v2"), byref(c_float(1)), byref(c_float(0))
    a, b = floats(n, n), floats(n, n)
    left, right, out = driver.upload(a), driver.upload(b), driver.upload(a)
    times = []
    for _ in range(8):
        start = time.perf_counter()
        for _ in range(10):
            blas.cublasSgemm_v2(handle, 0, 0, n, n, n, one, left, n, right, n, zero, out, n)
        driver.cuCtxSynchronize()
        times.append((time.perf_counter() - start) / 10)
    print("FLOP/s", 2 * n**3 / np.median(times[1:]))
    yield driver.download(out, a)[::64], b[::64].astype(np.float64) @ a


def half_gemm():
    """At 4096 by cuBLAS's general call, then smaller by its other calls and by cuBLASLt."""
    driver = Driver()
    Library(library_path("cublasLt"))
    blas = Library(library_path("cublas"))
    handle, half, sums_in_float, any_algorithm = blas.make("cublasCreate_v2"), 2, 68, -1
    scalars = {kind: (np.ones(1, kind), np.zeros(1, kind)) for kind in (np.float16, np.float32)}

    def operands(n):
        a, b = floats(n, n).astype(np.float16), floats(n, n).astype(np.float16)
        return a, b, driver.upload(a), driver.upload(b), driver.upload(a)

    n, (one, zero) = 4096, (x.ctypes for x in scalars[np.float32])
    a, b, left, right, out = operands(n)
    inputs = left, half, n, right, half, n
    blas.cublasGemmEx(
        handle, 0, 0, n, n, n, one, *inputs, zero, out, half, n, sums_in_float, any_algorithm
    )
    yield driver.download(out, a)[::64], b[::64].astype(np.float64) @ a.astype(np.float64)
    n, (one, zero) = 256, (x.ctypes for x in scalars[np.float16])
    a, b, left, right, out = operands(n)
    blas.cublasHgemm(handle, 0, 0, n, n, n, one, left, n, right, n, zero, out, n)
    yield driver.download(out, a), b.astype(np.float64) @ a.astype(np.float64)


def half_matmul():
    torch = deterministic_torch()
    for kind in (torch.float16, torch.bfloat16):
        a, b, bias = (torch.randn(*shape).to(kind) for shape in ((4, 512, 256), (384, 256), (384,)))
        yield on_both(lambda x, y: (x @ y.T).float(), a[0], b)
        yield on_both(lambda x: (x @ x.mT).float(), a)
        yield on_both(lambda *x: torch.nn.functional.linear(*x).float(), a[0], b, bias)


def half_layers():
    torch = deterministic_torch()
    layers = torch.nn.functional
    images, weights = torch.randn(8, 64, 32, 32).half(), torch.randn(64, 64, 3, 3).half()
    yield on_both(lambda *x: layers.conv2d(*x).float(), images, weights)
    heads = [torch.randn(2, 4, 256, 64).half() for _ in range(3)]
    backends = torch.nn.attention.SDPBackend
    for backend in (backends.FLASH_ATTENTION, backends.EFFICIENT_ATTENTION):
        with torch.nn.attention.sdpa_kernel([backend, backends.MATH]):
            yield on_both(lambda *x: layers.scaled_dot_product_attention(*x).float(), *heads)


def cufft():
    driver, fft = Driver(), Library(library_path("cufft"))
    complex_to_complex, forward = 0x29, -1
    for n in (4096, 1000, 127):
        signal = floats(2 * n).view(np.complex64)
        data, plan = driver.upload(signal), ctypes.c_int()
        fft.cufftPlan1d(byref(plan), n, complex_to_complex, 1)
        fft.cufftExecC2C(plan, data, data, forward)
        yield driver.download(data, signal), np.fft.fft(signal.astype(np.complex128))


def curand():
    driver, rand = Driver(), Library(library_path("curand"))
    like = floats(1 << 16)
    out, count = driver.upload(like), c_size_t(like.size)
    xorwow, mrg32k3a, philox, sobol32 = 101, 121, 161, 201
    for kind in (xorwow, mrg32k3a, philox, sobol32):
        generator = rand.make("curandCreateGenerator", kind)
        rand.curandGenerateNormal(generator, out, count, c_float(1), c_float(2))
        yield driver.download(out, like), None
        rand.curandGenerateLogNormal(generator, out, count, c_float(0), c_float(0.5))
        yield driver.download(out, like), None


def nvrtc():
    driver, rtc = Driver(), Library(library_path("nvrtc"))
    Library(library_path("nvrtc-builtins"))
    text = Path(__file__).with_name("program.cu").read_text()
    source = text[text.index("__device__") : text.index("int main")].encode()
    for prefix, output in (("sm", "CUBIN"), ("compute", "PTX")):
        program, size = rtc.make("nvrtcCreateProgram", source, b"k.cu", 0, None, None), c_size_t()
        option = f"-arch={prefix}_{driver.sm()}".encode()
        rtc.nvrtcCompileProgram(program, 1, (ctypes.c_char_p * 1)(option))
        getattr(rtc, f"nvrtcGet{output}Size")(program, byref(size))
        image = ctypes.create_string_buffer(size.value)
        getattr(rtc, f"nvrtcGet{output}")(program, image)
        yield driver.apply(driver.make("cuModuleLoadData", image), b"blend", RAMP), blend(RAMP)


def modules_of(driver, path):
    """Loads one file through every call that takes it."""
    image, no_options = path.read_bytes(), (None, None, 0, None, None, 0)
    yield driver.make("cuModuleLoad", bytes(path))
    yield driver.make("cuModuleLoadData", image)
    yield driver.make("cuModuleLoadDataEx", image, 0, None, None)
    if path.suffix == ".fatbin":
        yield driver.make("cuModuleLoadFatBinary", image)
    for call, code in (("cuLibraryLoadData", image), ("cuLibraryLoadFromFile", bytes(path))):
        yield driver.make("cuLibraryGetModule", driver.make(call, code, *no_options))
    if path.suffix == ".ptx":
        link, cubin, ptx_input = c_void_p(), c_void_p(), 1
        driver.cuLinkCreate_v2(0, None, None, byref(link))
        driver.cuLinkAddFile_v2(link, ptx_input, bytes(path), 0, None, None)
        driver.cuLinkComplete(link, byref(cubin), byref(c_size_t()))
        yield driver.make("cuModuleLoadData", cubin)


def driver_calls():
    driver = Driver()
    for path in sorted(compiled("").glob("image*")):
        for module in modules_of(driver, path):
            yield driver.apply(module, b"blend", RAMP), blend(RAMP)


def runtime():
    for path in sorted(compiled("").glob("program*")):
        output = subprocess.run([path], stdout=subprocess.PIPE, check=True).stdout
        yield np.frombuffer(output, np.float32), blend(RAMP)


def cupy():
    import cupy as cp

    x = np.abs(floats(256, 256))
    on_gpu, wide = cp.asarray(x), x.astype(np.float64)
    yield (
        (cp.exp(-on_gpu) / (1 + on_gpu) + cp.sin(on_gpu)).get(),
        (np.exp(-wide) / (1 + wide) + np.sin(wide)),
    )
    yield on_gpu.var(axis=1).get(), wide.var(axis=1)


def deterministic_torch():
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    import torch

    torch.manual_seed(1)
    torch.set_num_threads(1)
    torch.backends.cudnn.deterministic = True
    torch.backends.cudnn.allow_tf32 = False
    return torch


def on_both(function, *tensors):
    result = function(*(tensor.cuda() for tensor in tensors))
    return result.cpu().numpy(), function(*(tensor.double() for tensor in tensors)).numpy()


def cublaslt():
    torch = deterministic_torch()
    # With a bias, PyTorch calls cublasLtMatmul.
    operands = torch.randn(512, 256), torch.randn(384, 256), torch.randn(384)
    yield on_both(torch.nn.functional.linear, *operands)


def cudnn():
    torch = deterministic_torch()
    assert torch.backends.cudnn.is_available()
    yield on_both(torch.nn.functional.conv2d, torch.randn(8, 16, 32, 32), torch.randn(32, 16, 3, 3))


def triton():
    torch = deterministic_torch()
    from triton_kernel import softmax_rows

    x = torch.randn(64, 256)
    on_gpu = x.cuda()
    softmax_rows[(len(x),)](on_gpu, width=x.shape[1])
    yield on_gpu.cpu().numpy(), torch.softmax(x.double() * x + x, 1).numpy()


def train(torch, place):
    torch.manual_seed(1)
    nn = torch.nn
    network = nn.Sequential(
        *(nn.Conv2d(3, 8, 3, bias=False), nn.BatchNorm2d(8), nn.GELU(), nn.Flatten()),
        *(nn.Linear(8 * 14 * 14, 64), nn.LayerNorm(64), nn.Tanh(), nn.Linear(64, 10)),
    ).to(place)
    images, labels = torch.randn(32, 3, 16, 16).to(place), torch.randint(10, (32,))
    optimiser = torch.optim.SGD(network.parameters(), lr=0.1, momentum=0.9)
    loss = nn.functional.cross_entropy(network(images), labels.to(images.device))
    loss.backward()
    optimiser.step()
    return [tensor.detach().cpu().numpy() for tensor in (loss, *network.parameters())]


def pytorch():
    torch = deterministic_torch()
    results = train(torch, "cuda")
    print("first result at", time.monotonic())
    yield from zip(results, train(torch, torch.float64), strict=True)


if __name__ == "__main__":
    arrays = {}
    for index, (result, reference) in enumerate(globals()[sys.argv[1]]()):
        arrays[f"result{index}"] = result
        if reference is not None:
            arrays[f"reference{index}"] = reference
    np.savez(sys.argv[2], **arrays)

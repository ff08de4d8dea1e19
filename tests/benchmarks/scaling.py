"""Prints what ten times the input costs `ffmafix audit` and `rewrite`: scaling.py FFMAFIX.

It needs GNU time, and nvcc on PATH. Each figure is the least of three runs.
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

KERNEL = """
extern "C" __global__ void NAME(float* data) {
  float x = data[threadIdx.x];
#pragma unroll
  for (int i = 0; i < 64; ++i) x = x * data[i] + 1;
  data[threadIdx.x] = x / data[0];
}
"""


def make_inputs(folder, scale):
    """Larger inputs have more kernels, more fatbins or more members."""
    folder.mkdir()

    def build(*words):
        subprocess.run(words, cwd=folder, check=True)

    (folder / "k.cu").write_text(KERNEL)
    build("nvcc", "-arch=sm_80", "-c", "k.cu")
    build("nvcc", "-arch=sm_80", "-fatbin", "k.cu")
    build("nvcc", "-arch=sm_80", "-ptx", "k.cu")
    header, entry = (folder / "k.ptx").read_text().split(".visible", 1)
    entries = [".visible" + entry.replace("NAME", f"k{i}") for i in range(1000 * scale)]
    (folder / "ptx").write_text(header + "".join(entries))
    (folder / "some.ptx").write_text(header + "".join(entries[: 50 * scale]))
    build("nvcc", "-arch=sm_80", "-cubin", "some.ptx", "-o", "cubin")
    (folder / "fatbins").write_bytes((folder / "k.fatbin").read_bytes() * 200 * scale)
    build("ar", "qcS", "archive", *["k.o"] * 200 * scale)


def cost(words):
    """CPU seconds and peak resident KiB."""
    samples = []
    for _ in range(3):
        # A child of Python would start with Python's own peak.
        timed = ["/usr/bin/time", "-f", "%M", *words]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        done = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        assert done.returncode in (0, 1), done.stderr
        seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        samples.append((seconds, int(done.stderr.split()[-1])))
    return min(time for time, _ in samples), min(memory for _, memory in samples)


def main(ffmafix, scratch):
    folders = [scratch / "small", scratch / "large"]
    for folder, scale in zip(folders, (1, 10), strict=True):
        make_inputs(folder, scale)
    print("command  input     time  memory")
    for command in (["audit"], ["rewrite", "-o", scratch / "out"]):
        for name in ["cubin", "fatbins", "archive"] + (["ptx"] if command == ["audit"] else []):
            small, large = (cost([ffmafix, *command, folder / name]) for folder in folders)
            print(
                f"{command[0]:8} {name:8} {large[0] / small[0]:4.1f}x {large[1] / small[1]:6.1f}x"
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(sys.argv[1], Path(temporary))

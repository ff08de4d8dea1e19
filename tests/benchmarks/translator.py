"""Times `ffmafix rewrite`, with its check, against `nvdisasm -c`: translator.py FFMAFIX LIBRARY.

The input is the library's largest sm_80 cubin. It needs cuobjdump and nvdisasm on PATH. The
commands take turns, and each figure is a ratio of medians.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 5


def seconds(words, cores):
    start = time.monotonic()
    subprocess.run(
        words,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        check=True,
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
    )
    return time.monotonic() - start


def main(ffmafix, library, scratch):
    extract = ["cuobjdump", "-xelf", ".sm_80.cubin", library]
    subprocess.run(extract, cwd=scratch, stdout=subprocess.DEVNULL, check=True)
    cubin = max(scratch.iterdir(), key=lambda path: path.stat().st_size)
    cores = sorted(os.sched_getaffinity(0))
    counts = sorted({min(count, len(cores)) for count in (1, 2, 4, len(cores))})
    rewrite = [ffmafix, "rewrite", cubin, "-o", scratch / "out"]
    rounds = [
        [seconds(["nvdisasm", "-c", cubin], cores), *(seconds(rewrite, cores[:n]) for n in counts)]
        for _ in range(ROUNDS)
    ]
    listing, *rewrites = map(statistics.median, zip(*rounds, strict=True))
    print(f"{cubin.name}, {cubin.stat().st_size} bytes: nvdisasm -c takes {listing:.2f} s")
    for count, taken in zip(counts, rewrites, strict=True):
        print(f"rewrite on {count:2} cores: {taken:.3f} s, {listing / taken:.1f} times as fast")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(sys.argv[1], Path(sys.argv[2]).resolve(), Path(temporary))

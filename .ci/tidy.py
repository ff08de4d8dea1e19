"""Runs clang-tidy on every source of a build, or on those under the given folders.

Most of clang-tidy's time goes into the standard and third-party headers, so the files of a folder
are checked as one translation unit. Where their private names clash, the batch is split.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

COMPILE_ERROR = re.compile(r"^(/[^:\n]+):\d+:\d+: error: .*\[clang-diagnostic-error\]$", re.M)
UNITY_INCLUDE = re.compile(r'^#include "(.*)"$', re.M)
ALLOW_BATCHES = "--checks=-bugprone-suspicious-include"


@dataclass(frozen=True)
class Source:
    path: Path
    flags: tuple[str, ...]


def sources_in(unit: Path) -> list[Path]:
    if unit.parent.name != "Unity":
        return [unit]
    return [Path(name) for name in UNITY_INCLUDE.findall(unit.read_text())]


def read_batches(build: Path, folders: list[Path]) -> list[list[Source]]:
    batches: dict[Path, list[Source]] = defaultdict(list)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        flags = tuple(word for word in words if word.startswith(("-D", "-I", "-std=")))
        for path in sources_in(Path(entry["file"])):
            if not path.is_relative_to(build) and any(map(path.is_relative_to, folders)):
                batches[path.parent].append(Source(path, flags))
    return sorted(batches.values(), key=len, reverse=True)


def tidy(batch: list[Source]) -> subprocess.CompletedProcess[str]:
    *others, last = batch
    flags = list(dict.fromkeys(flag for source in batch for flag in source.flags))
    for source in others:
        flags += ["-include", str(source.path)]
    command = ["clang-tidy-14", "--quiet", ALLOW_BATCHES, str(last.path), "--", "-w", *flags]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def findings(batch: list[Source]) -> str:
    result = tidy(batch)
    clashing = set(COMPILE_ERROR.findall(result.stdout)) if batch[1:] else set()
    if not clashing:
        return "" if result.returncode == 0 else result.stdout + result.stderr
    apart = [source for source in batch if str(source.path) in clashing]
    if len(apart) in (0, len(batch)):
        apart = batch[::2]
    return findings(apart) + findings([source for source in batch if source not in apart])


def main(build: str, *folders: str) -> int:
    batches = read_batches(Path(build).resolve(), [Path(f).resolve() for f in folders or "."])
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        report = "".join(pool.map(findings, batches))
    print(f"{report}checked {sum(map(len, batches))} files")
    return 1 if report or not batches else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

"""Asks nvdisasm about words, in batches: starting it costs as much as 15,000 words."""

import pickle
import re
import struct
import subprocess
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from text import Text, split

T = TypeVar("T")

# The registers that an instruction uses: ("read" or "write", register file, number).
Marks = frozenset[tuple[str, str, int]]
Question = tuple[str, int]  # "text" or "marks", and a word
# A computation that pauses until the oracle knows the answers to its questions.
Task = Generator[list[Question], None, T]

LINE = re.compile(r"^\s+/\*([0-9a-f]{4,})\*/\s+(.*?)\s*;", re.MULTILINE)
RELATIVE = re.compile(
    r"^(?:@\S+ )?(?:BRA|BSSY|CALL\.REL|RET\.REL|WARPSYNC\.COLLECTIVE|U?LEPC)\b.* (-?0x\w+)$"
)
FILES = {"GPR": "R", "PRED": "P", "UGPR": "UR", "UPRED": "UP"}
ACCESSES = {"v": ("read",), "^": ("write",), "x": ("read", "write")}
EXIT = 0x000FEA0003800000_000000000000794D
BRANCH_TO_NEXT = 0x000FEA0003800000_0000000000007947
EMPTY_KERNEL = ".version 8.0\n.target sm_{}\n.address_size 64\n.visible .entry k() {{ ret; }}\n"


def gather(tasks: Sequence[Task[T]]) -> Task[list[T]]:
    """Runs tasks side by side, so that their questions share a batch."""
    results: dict[int, T] = {}
    while len(results) < len(tasks):
        questions: list[Question] = []
        for index, task in enumerate(tasks):
            if index not in results:
                try:
                    questions += next(task)
                except StopIteration as stop:
                    results[index] = stop.value
        yield questions
    return [results[index] for index in range(len(tasks))]


def _pack(words: Sequence[int]) -> bytes:
    return b"".join(word.to_bytes(16, "little") for word in words)


def _normalize(text: str, address: int) -> str:
    """Single spaces, and a branch target as `@distance`, so that a word has one text."""
    text = " ".join(text.split()).replace(" ,", ",")
    if match := RELATIVE.match(text):
        distance = (int(match[1], 16) - address - 16 + 2**63) % 2**64 - 2**63
        return f"{text[: match.start(1)]}@{distance:#x}"
    return text


def _with_code(cubin: bytes, code: bytes) -> bytes:
    """A one-kernel cubin with its code replaced."""
    elf = bytearray(cubin) + bytes(-len(cubin) % 128)
    (headers,), (count,) = struct.unpack_from("<Q", elf, 40), struct.unpack_from("<H", elf, 60)
    for header in range(headers, headers + 64 * count, 64):
        _, kind, flags, _, offset, size = struct.unpack_from("<IIQQQQ", elf, header)
        if flags & 4:  # SHF_EXECINSTR
            struct.pack_into("<QQ", elf, header + 24, len(elf), len(code))
        for symbol in range(offset, offset + size, 24) if kind == 2 else ():  # SHT_SYMTAB
            if elf[symbol + 4] & 15 == 2:  # STT_FUNC
                struct.pack_into("<Q", elf, symbol + 16, len(code))
    return bytes(elf) + code


def _columns(listing: str) -> dict[int, tuple[str, int]]:
    """The register of each column of a life-range chart, whose numbers read downwards."""
    rows = [line.partition("// ")[2] for line in listing.split("\n", 40)[:40] if "// " in line]
    title = next(index for index, row in enumerate(rows) if row.startswith("|"))
    end = next(index for index, row in enumerate(rows) if index > title and row.startswith("+"))
    columns = {}
    for box in re.finditer(r"[^|]+", rows[title]):
        for column in range(*box.span()):
            digits = "".join(row[column] for row in rows[title + 1 : end]).strip()
            if digits.isdigit():
                columns[column] = FILES[box[0].strip()], int(digits)
    return columns


class Oracle:
    """nvdisasm for one architecture, with its answers kept in `work`."""

    def __init__(self, tools: Path, target: str, work: Path) -> None:
        self._tools, self._target, self._work = tools, target, work / target
        self._work.mkdir(parents=True, exist_ok=True)
        self._store = self._work / "answers.pickle"
        self._answers: dict[str, dict[int, Any]] = {"text": {}, "marks": {}}
        if self._store.exists():
            self._answers = pickle.loads(self._store.read_bytes())

    def texts(self, words: Sequence[int]) -> Task[list[Text | None]]:
        """None for an illegal word."""
        answers = yield from self._ask("text", words)
        return [split(answer) if answer else None for answer in answers]

    def marks(self, words: Sequence[int]) -> Task[list[Marks]]:
        """The words must be legal and fall through."""
        return (yield from self._ask("marks", words))

    def run(self, task: Task[T]) -> T:
        solvers: dict[str, tuple[Callable[[list[int]], None], int]] = {
            "text": (self._disassemble, 200_000),
            "marks": (self._chart, 8_000),
        }
        try:
            while True:
                questions = next(task)
                for kind, (solve, batch) in solvers.items():
                    words = list({word: None for asked, word in questions if asked == kind})
                    for start in range(0, len(words), batch):
                        solve(words[start : start + batch])
        except StopIteration as stop:
            self._store.write_bytes(pickle.dumps(self._answers))
            result: T = stop.value
            return result

    def _ask(self, kind: str, words: Sequence[int]) -> Task[list[Any]]:
        known = self._answers[kind]
        if missing := [(kind, word) for word in words if word not in known]:
            yield missing
        return [known[word] for word in words]

    def _nvdisasm(self, data: bytes, *options: str) -> subprocess.CompletedProcess[str]:
        (self._work / "input").write_bytes(data)
        command = [str(self._tools / "nvdisasm"), *options, str(self._work / "input")]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    def _disassemble(self, words: list[int]) -> None:
        # Some illegal words fail the run and are named; others are left out in silence.
        self._answers["text"].update(dict.fromkeys(words))
        while words:
            run = self._nvdisasm(_pack(words), "--binary", f"SM{self._target}")
            if run.returncode == 0:
                for address, text in LINE.findall(run.stdout):
                    position = int(address, 16)
                    self._answers["text"][words[position // 16]] = _normalize(text, position)
                return
            illegal = {
                words[int(at, 16) // 16] for at in re.findall(r"address (0x\w+)", run.stderr)
            }
            if not illegal or "fatal" in run.stderr:
                raise RuntimeError(f"nvdisasm failed: {run.stderr[-1000:]}")
            words = [word for word in words if word not in illegal]

    def _empty_kernel(self) -> bytes:
        source, cubin = self._work / "empty.ptx", self._work / "empty.cubin"
        if not cubin.exists():
            source.write_text(EMPTY_KERNEL.format(self._target))
            ptxas = self._tools / "ptxas"
            subprocess.run([ptxas, f"-arch=sm_{self._target}", source, "-o", cubin], check=True)
        return cubin.read_bytes()

    def _chart(self, words: list[int]) -> None:
        code = []
        for start in range(0, len(words), 100):  # the analysis is quadratic in a block's length
            code += [*words[start : start + 100], BRANCH_TO_NEXT]
        cubin = _with_code(self._empty_kernel(), _pack([*code, EXIT]))
        run = self._nvdisasm(cubin, "-c", "-plr", "-lrm", "narrow")
        if "// |" not in run.stdout:
            raise RuntimeError(f"nvdisasm drew no life ranges: {run.stderr[:1000]}")
        columns = _columns(run.stdout)
        rows = re.findall(r"^\s+/\*([0-9a-f]{4,})\*/.*?// (\|.*)", run.stdout, re.MULTILINE)
        charted = {int(address, 16) // 16: row for address, row in rows}
        for index, word in enumerate(code):
            self._answers["marks"][word] = frozenset(
                (access, *columns[mark.start()])
                for mark in re.finditer(r"[v^x]", charted[index])
                for access in ACCESSES[mark[0]]
            )

#!/usr/bin/env python3
"""Regenerates opcodes.txt from nvdisasm. docs/instruction-tables.md describes both."""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

from bits import deposit, extract, runs, spell
from effects import learn_effects
from form import Form
from oracle import Oracle, Task, gather
from syntax import OPCODE, learn_operation

TARGETS = {70: "70", 75: "75", 80: "80", 86: "86", 89: "89", 90: "90a"}
# All but ALD and AST, which only graphics shaders have, and some of whose words stop nvdisasm.
OPERATIONS = [operation for operation in range(512) if operation not in (0x121, 0x122)]
HEADER = "# Written by generate.py from nvdisasm; docs/instruction-tables.md has the format.\n"

Block = tuple[int, str, tuple[str, ...]]  # opcode, condition, lines


def _block(form: Form, effects: list[str]) -> Block:
    condition = "".join(f" {spell(run)}={extract(form.word, run)}" for run in runs(form.fixed))
    lines = [f"text {form.template()}"]
    lines += [f"omit {spell(positions)} {text}" for positions, text in sorted(form.omitted.items())]
    lines += ["guard UP"] * (form.guard == "UP")
    return extract(form.word, OPCODE), condition, (*lines, *effects)


def _learn(oracle: Oracle, opcodes: list[int]) -> Task[list[Block]]:
    forms = yield from learn_operation(oracle, opcodes)
    effects = yield from gather([learn_effects(oracle, form) for form in forms])
    return [_block(f, lines) for f, lines in zip(forms, effects, strict=True) if lines is not None]


def _lend_to_turing(blocks: dict[Block, list[int]]) -> None:
    """cuBLASLt has F2FP.PACK_AB in code for sm_75, encoded as on sm_80, and nvdisasm skips it."""
    for (opcode, condition, _), targets in blocks.items():
        if opcode == 0x23E and condition == " 78=0 81=0" and 80 in targets:
            targets.insert(0, 75)


def _render(blocks: dict[Block, list[int]]) -> str:
    def order(block: Block) -> tuple[int, int, list[int], str]:
        return block[0] & 0x1FF, block[0], blocks[block], block[1]

    text = HEADER
    for block in sorted(blocks, key=order):
        opcode, condition, lines = block
        text += f"\nform {opcode:#06x} sm {','.join(map(str, blocks[block]))}"
        text += f" when{condition}\n" if condition else "\n"
        text += "".join(f"  {line}\n" for line in lines)
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tools", type=Path, help="a folder with nvdisasm and ptxas of CUDA 12.9")
    parser.add_argument("--cache", type=Path, help="a folder that keeps nvdisasm's answers")
    parser.add_argument("--output", type=Path, default=Path(__file__).with_name("opcodes.txt"))
    arguments = parser.parse_args()

    blocks: dict[Block, list[int]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        for sm, target in TARGETS.items():
            oracle = Oracle(arguments.tools, target, arguments.cache or Path(scratch))
            count = 1 << (12 if sm == 70 else 13)  # sm_70 ignores bit 91
            opcodes = [deposit(0, OPCODE, opcode) for opcode in range(count)]
            learnt = oracle.run(gather([_learn(oracle, opcodes[op::512]) for op in OPERATIONS]))
            for block in (block for forms in learnt for block in forms):
                blocks[block].append(sm)
            print(
                f"sm_{sm}: {sum(map(len, learnt))} forms of {sum(map(bool, learnt))} operations",
                flush=True,
            )
    _lend_to_turing(blocks)
    arguments.output.write_text(_render(blocks))


if __name__ == "__main__":
    main()

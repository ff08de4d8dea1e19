"""Learns how many registers each operand of a form reads and writes, from `nvdisasm -plr`."""

import random
from dataclasses import dataclass

from bits import Bits, deposit, extract, span, spell, variants
from fields import Number
from form import Form
from oracle import Marks, Oracle, Task, gather
from syntax import REUSE
from text import NO_REGISTER

# nvdisasm's flow analysis follows these, and charts a call's convention instead of its operands.
# All their operands are read; a register that holds a code address is a pair.
JUMPS = {"BRX", "BRXU", "CALL", "JMX", "JMXU", "RET"}
BRANCHES = {"BPT", "BRA", "BREAK", "BSSY", "BSYNC", "EXIT", "JMP", "KILL", "RTT", "WARPSYNC"}

# Where a register that is used but not printed can be: the memory descriptor of sm_80 to sm_89.
HIDDEN = (Number("UR", span(32, 37)), Number("UR", span(64, 69)))
SPACING = {"R": 24, "UR": 12, "P": 1, "UP": 1}
FEW_TRIALS, MANY_TRIALS, MAX_SHARED_BITS = 8, 200, 11


@dataclass
class Table:
    """A number for each value of `bits`; None where no valid instruction has it."""

    bits: Bits
    entries: list[int | None]

    def without_needless_bits(self) -> "Table":
        for place in range(len(self.bits)):
            halves = [
                [e for i, e in enumerate(self.entries) if i >> place & 1 == v] for v in (0, 1)
            ]
            pairs = list(zip(*halves, strict=True))
            if all(a == b or None in (a, b) for a, b in pairs):
                rest = self.bits[:place] + self.bits[place + 1 :]
                return Table(
                    rest, [b if a is None else a for a, b in pairs]
                ).without_needless_bits()
        return self

    def spell(self) -> str:
        entries = "/".join("?" if entry is None else str(entry) for entry in self.entries)
        return f"{spell(self.bits)}={entries}" if self.bits else entries


@dataclass(frozen=True)
class Use:
    access: str  # "read" or "write"
    operand: Number

    def first(self, word: int) -> int:
        return (
            extract(~word if self.operand.inverted else word, self.operand.bits) + self.operand.bias
        )

    def count(self, word: int, marks: Marks) -> int:
        """The length of the run of marks that starts at this operand."""
        file, first = self.operand.kind, self.first(word)
        if "P" in file:
            return int((self.access, file, first) in marks)
        if (self.access, file, first - 1) in marks and not self.operand.bias:
            return 0
        return next(n for n in range(256) if (self.access, file, first + n) not in marks)


def _spread(word: int, operands: list[Number]) -> int:
    """Gives the operands registers far apart. The accumulators, which are long, come last."""
    for file, step in SPACING.items():
        fields = {operand.bits: operand for operand in operands if operand.kind == file}
        for place, bits in enumerate(sorted(fields, key=lambda bits: (bits[0] in (16, 64), bits))):
            value = step * place + (0 if "P" in file else 8)
            word = deposit(word, bits, ~value if fields[bits].inverted else value)
    return word


class _Learner:
    def __init__(self, oracle: Oracle, form: Form) -> None:
        self.oracle, self.form = oracle, form
        self.operands = [number for number in form.numbers if number.is_register and number.bits]
        taken = {bit for number in form.numbers for bit in number.bits}
        taken |= {bit for choice in form.choices() for bit in choice.bits} | set(form.fixed)
        self.operands += [hidden for hidden in HIDDEN if taken.isdisjoint(hidden.bits)]
        self.word = _spread(form.word, self.operands)
        # The sets of bits that could decide a width, with their valid values.
        self.knobs = {c.bits: c.valid_values() for c in form.choices() if c.bits[-1] not in REUSE}
        longest = 8 if form.base.mnemonic in ("LDG", "STG") else 4  # a mask of words or channels
        masks = [n.bits for n in form.numbers if n.kind == "hex" and 0 < len(n.bits) <= longest]
        self.knobs |= {bits: list(range(1 << len(bits))) for bits in masks}

    def learn(self) -> Task[list[str]]:
        words = [deposit(self.word, bits, v) for bits, values in self.knobs.items() for v in values]
        samples = yield from self._chart([self.word, *words, *self._random_words(FEW_TRIALS)])
        uses = [Use(access, operand) for access in ("write", "read") for operand in self.operands]
        if len(set(samples.values())) > 1:  # modifiers decide widths, maybe several together
            samples |= yield from self._chart(self._random_words(MANY_TRIALS))
        self._report_strays(uses, samples)
        uses = [use for use in uses if any(use.count(w, marks) for w, marks in samples.items())]
        tables = yield from gather([self._widths(use, samples) for use in uses])
        # A texture's operands are packed into two runs, so what sizes one can size the other.
        pairs = list(zip(uses, tables, strict=True))
        shared = sorted({bit for use, t in pairs if use.access == "read" for bit in t.bits})
        if shared:
            samples |= yield from self._chart(variants(self.word, tuple(shared[:MAX_SHARED_BITS])))
            tables = yield from gather([self._widths(use, samples) for use in uses])
        return [
            f"{use.access} <{use.operand.field()}> {table.spell()}"
            for use, table in zip(uses, tables, strict=True)
        ]

    def _random_words(self, count: int) -> list[int]:
        dice = random.Random(self.word)
        words = [self.word] * count
        for bits, values in self.knobs.items():
            words = [deposit(word, bits, dice.choice(values)) for word in words]
        return words

    def _chart(self, words: list[int]) -> Task[dict[int, Marks]]:
        texts = yield from self.oracle.texts(words)
        valid = [w for w, t in zip(words, texts, strict=True) if t and not t.flaws]
        return dict(zip(valid, (yield from self.oracle.marks(valid)), strict=True))

    def _report_strays(self, uses: list[Use], samples: dict[int, Marks]) -> None:
        for word, marks in samples.items():
            covered = {
                (use.access, use.operand.kind, use.first(word) + n)
                for use in uses
                for n in range(use.count(word, marks))
            }
            if strays := sorted(marks - covered):
                raise ValueError(f"{word:032x} uses registers that no operand covers: {strays}")

    def _widths(self, use: Use, samples: dict[int, Marks]) -> Task[Table]:
        bits: Bits = ()
        while True:
            table = yield from self._tabulate(use, bits)
            wrong = [
                w for w, m in samples.items() if table.entries[extract(w, bits)] != use.count(w, m)
            ]
            if not wrong:
                return table.without_needless_bits()
            culprit = min(wrong, key=lambda word: (word ^ self.word).bit_count())
            if table.entries[extract(culprit, bits)] is None:
                raise ValueError(f"{culprit:032x} is valid, but no word near the base is like it")
            found = yield from self._deciding_bits(use, culprit, bits)
            bits = tuple(sorted({*bits, *found}))

    def _deciding_bits(self, use: Use, word: int, known: Bits) -> Task[Bits]:
        """Walks from `word` to the base, knob by knob, and returns those that change the width."""
        path, knobs = [word], [knob for knob in self.knobs if not set(knob) <= set(known)]
        for knob in knobs:
            path.append(deposit(path[-1], knob, extract(self.word, knob)))
        charts = yield from self._chart(path)
        width = use.count(word, charts[word])
        pending: Bits = ()
        for knob, before, after in zip(knobs, path, path[1:], strict=False):
            pending += knob if before != after else ()
            if after in charts:
                if use.count(after, charts[after]) != width:
                    break
                pending = ()
        if not pending:
            raise ValueError(f"{word:032x} has a width that no modifier explains")
        return pending

    def _tabulate(self, use: Use, bits: Bits) -> Task[Table]:
        """A value that is invalid in the base is tried again with each other knob turned."""
        words = variants(self.word, bits)
        charts = yield from self._chart(words)
        turns = [
            (k, v) for k, values in self.knobs.items() if not set(k) & set(bits) for v in values[:8]
        ]
        named = [
            word
            for word in words
            if word not in charts and all(extract(word, k) in v for k, v in self.knobs.items())
        ]
        charts |= yield from self._chart([deposit(word, k, v) for word in named for k, v in turns])
        widths = {extract(word, bits): use.count(word, marks) for word, marks in charts.items()}
        return Table(bits, [widths.get(value) for value in range(len(words))])


def _control_operands(form: Form) -> list[str]:
    width = {"R": 2, "UR": 2} if form.base.mnemonic in JUMPS else {}
    return [
        f"read <{n.field()}> {width.get(n.kind, 1)}"
        for n in form.numbers
        if n.is_register and n.bits
    ]


def _partial_writes(form: Form) -> list[str]:
    """Where a write may leave the old value. nvdisasm charts these as plain writes."""
    tables = [
        Table(choice.bits, [int("MRG" in (text or "")) for text in choice.entries])
        for choice in form.choices()
    ]
    tables.append(
        Table(
            (),
            [
                int(
                    any("MRG" in gap for gap in form.base.gaps)
                    and not any(any(t.entries) for t in tables)
                )
            ],
        )
    )
    last = form.numbers[-1] if form.numbers else None
    if last and form.base.mnemonic == "MOV" and len(last.bits) == 4:  # the mask of lanes in a quad
        tables.append(Table(last.bits, [int(mask != 15) for mask in range(16)]))
    if (
        last
        and "LD" in form.base.mnemonic[:3]
        and "P" in last.kind
        and form.base.whole.count("], ")
    ):
        always = 0 if last.inverted else NO_REGISTER["P"]  # a predicate that can suppress the load
        bits = (*last.bits, last.bits[-1] + 1)
        tables.append(Table(bits, [int(value != always) for value in range(16)]))
    return [f"partial {t.without_needless_bits().spell()}" for t in tables if any(t.entries)]


def _predicate_files(form: Form) -> list[str]:
    """P2R and R2P move the predicates under a mask, all of which nvdisasm leaves uncharted."""
    operands = form.base.whole.partition(" ")[2].split(", ")
    file = next((operand for operand in operands if operand in ("PR", "UPR")), None)
    if file is None:
        return []
    is_known = form.numbers[-1].kind in ("hex", "signed") and operands[-1][0] in "-0"
    mask = Number(file, form.numbers[-1].bits[:7]) if is_known else Number(file, (), bias=0x7F)
    if operands[0] != file:
        return [f"read <{mask.field()}> 1"]
    return [f"write <{mask.field()}> 1"] + ["partial 1"] * (not is_known)


def learn_effects(oracle: Oracle, form: Form) -> Task[list[str] | None]:
    """The form's lines in the table, or None if nvdisasm's chart cannot be explained."""
    if form.base.mnemonic in JUMPS | BRANCHES:
        return _control_operands(form)
    try:
        lines = yield from _Learner(oracle, form).learn()
    except ValueError as error:
        print(f"left out {form.base.whole}: {error}")
        return None
    if any(line.startswith("write") for line in lines):
        lines += _partial_writes(form)
    return lines + _predicate_files(form)

"""Learns the text between two numbers as a row of independent choices, such as `.FTZ` or `-`."""

from dataclasses import dataclass, field
from functools import cmp_to_key
from itertools import combinations

from bits import Bits, deposit, extract, spell, variants
from oracle import Oracle, Task
from text import INVALID, Text, Tokens, tokens

MAX_CHOICE_BITS = 12


@dataclass
class Choice:
    """A text for each value of `bits`, in place of the base text's tokens [first, last)."""

    bits: Bits
    first: int
    last: int
    entries: list[str | None]  # None where no legal word was seen

    def is_valid(self, value: int) -> bool:
        text = self.entries[value]
        return text is not None and not INVALID.search(text)

    def valid_values(self) -> list[int]:
        return [value for value in range(len(self.entries)) if self.is_valid(value)]

    def template(self) -> str:
        entries = (str(text) if self.is_valid(i) else "?" for i, text in enumerate(self.entries))
        return f"<{spell(self.bits)}={'/'.join(entries)}>"


def _edit(old: Tokens, new: Tokens) -> tuple[int, int]:
    """The range of `old` that `new` replaces."""
    shorter = min(len(old), len(new))
    prefix = next((i for i in range(shorter) if old[i] != new[i]), shorter)
    suffix = next((i for i in range(shorter - prefix) if old[~i] != new[~i]), shorter - prefix)
    return prefix, len(old) - suffix


@dataclass
class Gap:
    oracle: Oracle
    word: int
    base: Text
    index: int
    groups: list[Bits] = field(default_factory=list)  # bits that only make sense together
    choices: list[Choice] = field(default_factory=list)

    def link(self, bits: Bits) -> None:
        touched = [group for group in self.groups if set(group) & set(bits)]
        merged = tuple(sorted(set(bits).union(*touched)))
        if len(merged) > MAX_CHOICE_BITS:
            raise ValueError(f"the bits {spell(merged)} are too many for one choice")
        self.groups = sorted([*(group for group in self.groups if group not in touched), merged])

    def fit(self) -> Task[None]:
        """Tabulates each group, and links groups until their texts stand side by side."""
        while True:
            yield from self.oracle.texts([w for g in self.groups for w in variants(self.word, g)])
            self.choices = []
            for group in self.groups:
                self.choices += self._tabulate(
                    group, (yield from self.oracle.texts(variants(self.word, group)))
                )
            count = len(self.groups)
            for a, b in combinations(self.choices, 2):
                if a.first < b.last and b.first < a.last:
                    self.link(a.bits + b.bits)
            if len(self.groups) == count:
                yield from self._order()
            if len(self.groups) == count:
                return

    def explains(self, word: int, text: Text) -> bool:
        """Whether the choices give this text. An entry that was illegal so far is filled in."""
        parts, actual = self._parts(word), text.gaps[self.index]
        if None not in parts:
            return "".join(map(str, parts)) == actual
        if parts.count(None) > 1:
            return True
        at = parts.index(None)
        before, after = "".join(map(str, parts[:at])), "".join(map(str, parts[at + 1 :]))
        if not actual.startswith(before) or not actual[len(before) :].endswith(after):
            return False
        choice = self.choices[at // 2]
        choice.entries[extract(word, choice.bits)] = actual[len(before) : len(actual) - len(after)]
        return True

    def template(self) -> str:
        parts = self._parts(self.word)
        parts[1::2] = [choice.template() for choice in self.choices]
        return "".join(map(str, parts))

    def _parts(self, word: int) -> list[str | None]:
        """Literal text and the choices' entries, in turn."""
        base, position = tokens(self.base.gaps[self.index]), 0
        parts: list[str | None] = []
        for choice in self.choices:
            parts += [
                "".join(base[position : choice.first]),
                choice.entries[extract(word, choice.bits)],
            ]
            position = choice.last
        return [*parts, "".join(base[position:])]

    def _gap_of(self, text: Text | None) -> Tokens | None:
        return tokens(text.gaps[self.index]) if text and text.has_shape_of(self.base) else None

    def _tabulate(self, bits: Bits, texts: list[Text | None]) -> list[Choice]:
        base = tokens(self.base.gaps[self.index])
        gaps = [self._gap_of(text) for text in texts]
        edits = [_edit(base, gap) for gap in gaps if gap is not None and gap != base]
        if not edits:
            return []
        first, last = min(edit[0] for edit in edits), max(edit[1] for edit in edits)
        entries = [
            None if g is None else "".join(g[first : len(g) - len(base) + last]) for g in gaps
        ]
        return [Choice(bits, first, last, entries)]

    def _order(self) -> Task[None]:
        """Sorts the choices. Two that are empty at one place are tried together."""
        ties = [
            (a, b)
            for a, b in combinations(self.choices, 2)
            if a.first == a.last == b.first == b.last
        ]
        shown = {c.bits: [i for i, text in enumerate(c.entries) if text][:3] for c in self.choices}
        trials = [(a, b, i, j) for a, b in ties for i in shown[a.bits] for j in shown[b.bits]]
        words = [deposit(deposit(self.word, a.bits, i), b.bits, j) for a, b, i, j in trials]
        precedes = set()
        for (a, b, i, j), text in zip(trials, (yield from self.oracle.texts(words)), strict=True):
            if (gap := self._gap_of(text)) is None:
                continue
            grown = len(gap) - len(tokens(self.base.gaps[self.index]))
            inserted = "".join(gap[a.first : a.first + grown])
            if inserted == f"{a.entries[i]}{b.entries[j]}":
                precedes.add((a.bits, b.bits))
            elif inserted == f"{b.entries[j]}{a.entries[i]}":
                precedes.add((b.bits, a.bits))
            else:
                self.link(a.bits + b.bits)

        def compare(a: Choice, b: Choice) -> int:
            by_trial = ((b.bits, a.bits) in precedes) - ((a.bits, b.bits) in precedes)
            return a.first - b.first or a.last - b.last or by_trial

        self.choices.sort(key=cmp_to_key(compare))

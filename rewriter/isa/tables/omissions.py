"""Learns what a form leaves unprinted: the file of its guard, and operands at their defaults."""

from itertools import combinations

from bits import Bits, deposit, span
from form import Form
from oracle import Oracle, Task

GUARD = span(12, 15)


def learn_guard(oracle: Oracle, form: Form) -> Task[None]:
    (text,) = yield from oracle.texts([deposit(form.word, GUARD, 0)])
    form.guard = "UP" if text and text.whole.startswith("@UP") else "P"


def _defaults(form: Form, index: int) -> list[tuple[str, Bits, int]]:
    """The texts for which a number could be left out, each with the bits and value that give it."""
    number, before = form.numbers[index], form.gaps[index].choices[-1:]
    ones = (1 << len(number.bits)) - 1
    if not number.is_register:
        return [
            (hex(value), number.bits, value)
            for value in (0, ones)
            if number.kind in ("hex", "signed")
        ]
    name, value = number.kind + ("T" if "P" in number.kind else "Z"), 0 if number.inverted else ones
    if before and before[0].entries == ["", "!"]:
        bits = number.bits + before[0].bits
        return [(name, bits, value), (f"!{name}", bits, value + ones + 1)]
    return [(name, number.bits, value)]


def learn_omissions(oracle: Oracle, form: Form) -> Task[None]:
    """Finds the operands that are not printed at their default, alone or as a pair."""
    operands = form.base.whole.partition(" ")[2].split(", ")
    trials: list[tuple[tuple[int, ...], str, int]] = [
        (("".join(form.base.gaps[: index + 1]).count(", "),), text, deposit(form.word, bits, value))
        for index in range(len(form.numbers))
        for text, bits, value in _defaults(form, index)
    ]
    pairs = [
        (a[0] + b[0], a[1], a[2] ^ b[2] ^ form.word)
        for a, b in combinations(trials, 2)
        if a[1] == b[1] == "PT" and a[0][0] + 1 == b[0][0]
    ]
    texts = yield from oracle.texts([word for _, _, word in trials + pairs])
    for (positions, default, _), text in zip(trials + pairs, texts, strict=True):
        rest = ", ".join(operand for i, operand in enumerate(operands) if i not in positions)
        is_known = all((position,) in form.omitted for position in positions)
        if text and text.whole.partition(" ")[2] == rest and not is_known:
            form.omitted[positions] = default

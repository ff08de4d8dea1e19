"""Bit lists of a 128-bit instruction word, least significant first."""

from collections.abc import Iterable

Bits = tuple[int, ...]


def span(first: int, last: int) -> Bits:
    return tuple(range(first, last + 1))


def mask_of(bits: Iterable[int]) -> int:
    return sum(1 << bit for bit in set(bits))


def bits_of(mask: int) -> Bits:
    return tuple(bit for bit in range(mask.bit_length()) if mask >> bit & 1)


def extract(word: int, bits: Bits) -> int:
    return sum((word >> bit & 1) << index for index, bit in enumerate(bits))


def deposit(word: int, bits: Bits, value: int) -> int:
    for index, bit in enumerate(bits):
        word = word & ~(1 << bit) | (value >> index & 1) << bit
    return word


def variants(word: int, bits: Bits) -> list[int]:
    """`word` with each value of `bits`, in order."""
    return [deposit(word, bits, value) for value in range(1 << len(bits))]


def runs(bits: Bits) -> list[Bits]:
    result: list[Bits] = []
    for bit in bits:
        if result and result[-1][-1] == bit - 1:
            result[-1] += (bit,)
        else:
            result.append((bit,))
    return result


def spell(bits: Bits) -> str:
    """As the table writes a bit list: `16-23,34`."""
    return ",".join(str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs(bits))

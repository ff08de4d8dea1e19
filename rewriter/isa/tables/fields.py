"""Learns which bits hold each number of an instruction's text."""

import struct
from dataclasses import dataclass

from bits import Bits, extract, spell
from text import NO_REGISTER, Text


@dataclass(frozen=True)
class Number:
    """The value is `bits`, inverted or sign-extended, times `scale`, plus `bias`."""

    kind: str  # a register file, "hex", "signed", "rel", "f16", "bf16", "f32" or "f64"
    bits: Bits
    scale: int = 1
    bias: int = 0
    inverted: bool = False

    @property
    def is_register(self) -> bool:
        return self.kind in NO_REGISTER

    def field(self) -> str:
        words = [self.kind, "~" * self.inverted + (spell(self.bits) or "none")]
        words += [f"*{self.scale}"] * (self.scale != 1) + [f"+{self.bias}"] * (self.bias != 0)
        return " ".join(words)


def _float_kind(bits: Bits, word: int, text: str) -> str:
    raw = extract(word, bits)
    if len(bits) == 16:
        is_half = struct.unpack("<e", raw.to_bytes(2, "little"))[0] == float(text)
        return "f16" if is_half else "bf16"
    if len(bits) == 32:
        is_single = struct.unpack("<f", raw.to_bytes(4, "little"))[0] == float(text)
        return "f32" if is_single else "f64"
    raise ValueError(f"no float format has the bits {spell(bits)}")


def fit_number(index: int, word: int, base: Text, flips: dict[int, Text]) -> Number:
    """The `index`th number of `base`, from the texts of `word` with one bit flipped."""
    kind, value = base.kinds[index], base.values[index]
    moved = {bit: text.values[index] for bit, text in flips.items() if text.values[index] != value}
    if isinstance(value, str):
        return Number(_float_kind(tuple(moved), word, value), tuple(moved))
    weights = {
        bit: (int(new) - value) * (-1 if word >> bit & 1 else 1) for bit, new in moved.items()
    }
    bits = tuple(sorted(weights, key=lambda bit: abs(weights[bit])))
    if not bits:
        return Number(kind, (), bias=value)
    scale, inverted = abs(weights[bits[0]]), weights[bits[0]] < 0
    if kind == "rel":
        return Number(kind, bits, scale)
    if any(abs(weights[bit]) != scale << place for place, bit in enumerate(bits)):
        raise ValueError(f"number {index} is not linear in the bits {spell(bits)}")
    if kind == "hex" and weights[bits[-1]] < 0 and not inverted:
        return Number("signed", bits, scale)
    bias = value - scale * extract(~word if inverted else word, bits)
    return Number(kind, bits, scale, bias, inverted)

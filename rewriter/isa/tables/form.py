"""What is known of the words of one opcode that have the same operands."""

from dataclasses import dataclass, field

from bits import Bits, extract, mask_of
from choices import Choice, Gap
from fields import Number
from text import Text


@dataclass
class Form:
    word: int
    base: Text
    fixed: Bits  # beyond the opcode: the form holds where these bits are as in `word`
    numbers: list[Number]
    gaps: list[Gap]
    guard: str = "P"
    omitted: dict[tuple[int, ...], str] = field(
        default_factory=dict
    )  # operands, and their unprinted text

    def choices(self) -> list[Choice]:
        return [choice for gap in self.gaps for choice in gap.choices]

    def covers(self, word: int) -> bool:
        if (word ^ self.word) & mask_of(self.fixed):
            return False
        return all(choice.is_valid(extract(word, choice.bits)) for choice in self.choices())

    def template(self) -> str:
        numbers = [f"<{number.field()}>" for number in self.numbers] + [""]
        return "".join(gap.template() + n for gap, n in zip(self.gaps, numbers, strict=True))

"""Splits an instruction's text into numbers and the gaps between them."""

import re
from dataclasses import dataclass
from functools import cache

NUMBER = re.compile(
    r"(?<![\w.])(?:(?P<file>UR|UP|R|P)(?P<index>\d+|Z|T)\b|(?P<rel>@)?(?P<hex>-?0x[0-9a-f]+))"
    r"|(?<= )(?P<float>[-+]?(?:\d+(?:\.\d+)?(?:e[-+]\d+)?|INF|QNAN|SNAN))(?=,|\.H|$)"
)
INVALID = re.compile(r"INVALID|\?\?\?")
TOKEN = re.compile(r"\.?[\w?]+|, |.")

# The number of RZ, URZ, PT and UPT, which is also each field's mask.
NO_REGISTER = {"R": 255, "UR": 63, "P": 7, "UP": 7}

Tokens = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Text:
    whole: str
    mnemonic: str
    kinds: tuple[str, ...]  # of the numbers: a register file, "hex", "rel" or "float"
    values: tuple[int | str, ...]
    gaps: tuple[str, ...]  # one more than there are numbers
    flaws: int  # fields that nvdisasm has no name for

    def has_shape_of(self, other: "Text") -> bool:
        return self.kinds == other.kinds and self.mnemonic == other.mnemonic


def _number(match: re.Match[str]) -> tuple[str, int | str]:
    if file := match["file"]:
        return file, int(match["index"]) if match["index"].isdigit() else NO_REGISTER[file]
    if match["hex"]:
        return "rel" if match["rel"] else "hex", int(match["hex"], 16)
    return "float", match["float"]


@cache
def split(whole: str) -> Text:
    numbers, gaps, position = [], [], 0
    for match in NUMBER.finditer(whole):
        gaps.append(whole[position : match.start()])
        numbers.append(_number(match))
        position = match.end()
    return Text(
        whole=whole,
        mnemonic=re.split(r"[. ]", whole, maxsplit=1)[0],
        kinds=tuple(kind for kind, _ in numbers),
        values=tuple(value for _, value in numbers),
        gaps=(*gaps, whole[position:]),
        flaws=len(INVALID.findall(whole)),
    )


@cache
def tokens(gap: str) -> Tokens:
    return tuple(TOKEN.findall(gap))

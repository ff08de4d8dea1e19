"""Learns an opcode's forms: the parts of its encoding space in which the operands stay the same.

From one legal word, each bit is flipped. A bit that moves a number belongs to that number's field,
one that changes other text belongs to a choice, and one that changes the operands splits the form.
The model is then tried on pairs of bits and on random words, and corrected until it holds.
"""

import random
from dataclasses import dataclass
from itertools import combinations

from bits import Bits, bits_of, deposit, extract, mask_of, span, variants
from choices import Gap
from fields import fit_number
from form import Form
from omissions import learn_guard, learn_omissions
from oracle import Oracle, Task, gather
from text import NO_REGISTER, Text

OPCODE = (*span(0, 11), 91)
MODIFIERS = span(72, 90)
REUSE = span(122, 124)
FREE = (*span(16, 90), *span(92, 101), *REUSE)  # 102 and 103 only tag a word for the profiler

# Unguarded, without barriers, and with no number a single flip away from a value that nvdisasm
# leaves out or prints as an alias.
SEED = 0x000FE20000000013_0003300C28187000
# With the small numbers of convergence barriers, and with the bit of a bindless texture.
OTHER_SEEDS = (SEED & ~(0xFFFF << 16) | 0x0503 << 16, SEED | 1 << 59, SEED | 1 << 59 | 1 << 87)
# By operation: LDGMC is legal only with a 64-bit address and one of a few memory orders.
OWN_SEEDS = dict.fromkeys((0x1A4, 0x1A5), SEED | mask_of((70, 72, 78, 80)))
REGISTER_FIELDS = (span(16, 23), span(24, 31), span(32, 39), span(64, 71))
PREDICATE_FIELDS = (span(81, 83), span(84, 86), span(87, 89))
ADDRESS = REGISTER_FIELDS[1]
RANDOM_TRIALS, MAX_ISLANDS, MAX_FIXED_BITS = 64, 24, 9


@dataclass
class Split:
    """The operands depend on `bit`; `other` is a legal word with its other value."""

    bit: int
    other: int


def learn_operation(oracle: Oracle, opcodes: list[int]) -> Task[list[Form]]:
    """`opcodes` are words that differ only in where their operands lie: bits 9-11 and 91."""
    # Many an opcode is illegal until its modifiers fit. What fits one is tried on the others.
    words = [opcode | SEED for opcode in opcodes]
    words += [w for word in words for w in _scattered(word, MODIFIERS, 16)]
    words += [opcode | seed for seed in OTHER_SEEDS for opcode in opcodes]
    words += [opcode | OWN_SEEDS[opcode % 512] for opcode in opcodes if opcode % 512 in OWN_SEEDS]
    found = [
        word for word, text in zip(words, (yield from oracle.texts(words)), strict=True) if text
    ]
    fitting = list({word & ~mask_of(OPCODE): None for word in found})[:24]
    learnt = yield from gather([_learn_opcode(oracle, [op | w for w in fitting]) for op in opcodes])
    return [form for forms in learnt for form in forms]


def _learn_opcode(oracle: Oracle, words: list[int]) -> Task[list[Form]]:
    """Learns from the best of `words`, and again from each that the forms so far leave out."""
    for seed in (SEED, OTHER_SEEDS[0]) if words else ():
        words = words + _scattered(words[0] & mask_of(OPCODE) | seed, span(68, 90), 24)
    if not any((yield from oracle.texts(words))):
        return []
    words = [*words, *_scattered(words[0], MODIFIERS, 100)]
    texts = yield from oracle.texts(words)
    best = min((text.flaws, index) for index, text in enumerate(texts) if text)[1]
    forms = yield from _learn(oracle, words[best], ())
    for _ in range(MAX_ISLANDS):
        words += [word for form in forms for word in _beyond(form)]
        texts = yield from oracle.texts(words)
        valid = {
            word: None for word, text in zip(words, texts, strict=True) if text and not text.flaws
        }
        words = [word for word in valid if not any(form.covers(word) for form in forms)]
        if not words:
            break
        forms += yield from _learn(oracle, words[0], _apart_from(forms, words[0]))
    else:
        print(f"gave up on words like {words[0]:032x}")
    return forms


def _beyond(form: Form) -> list[int]:
    """Words that the form leaves out, and that may be valid when several things change at once."""
    fixed = tuple(bit for bit in form.fixed if bit >= 68)[:MAX_FIXED_BITS]
    words = variants(form.word, fixed)
    for choice in form.choices():
        if len(choice.valid_values()) < len(choice.entries) and len(choice.bits) <= MAX_FIXED_BITS:
            words += variants(form.word, (*choice.bits, *fixed)[:MAX_FIXED_BITS])
            words += variants(form.word | mask_of(ADDRESS), choice.bits)  # CCTL.IVALL needs RZ
    return words


def _apart_from(forms: list[Form], word: int) -> Bits:
    """The bits to fix, so that a form around `word` takes no word from `forms`."""
    fixed = set(ADDRESS if extract(word, ADDRESS) == NO_REGISTER["R"] else ())
    for form in forms:
        differing = bits_of((word ^ form.word) & mask_of(form.fixed))
        invalid = [c.bits for c in form.choices() if not c.is_valid(extract(word, c.bits))]
        fixed |= set(differing[:1] or invalid[0])
    return tuple(fixed)


def _sparse(dice: random.Random, width: int) -> int:
    return dice.getrandbits(width) & dice.getrandbits(width)


def _scattered(word: int, bits: Bits, count: int) -> list[int]:
    """`word` with many of `bits` flipped, and with few, in turn."""
    dice = random.Random(word)
    flips = [_sparse(dice, 128) if trial % 2 else dice.getrandbits(128) for trial in range(count)]
    return [word ^ flip & mask_of(bits) for flip in flips]


def _learn(oracle: Oracle, word: int, fixed: Bits) -> Task[list[Form]]:
    free = tuple(bit for bit in FREE if bit not in fixed)
    word = yield from _settle(oracle, word, free)
    word = yield from _clear_predicates(oracle, word, free)
    (base,) = yield from oracle.texts([word])
    if not base or base.flaws:
        return []
    try:
        found = yield from _Learner(oracle, word, free).learn()
    except ValueError as error:
        print(f"left out {word:032x}: {error}")
        return []
    if isinstance(found, Split):
        halves = [_learn(oracle, half, (*fixed, found.bit)) for half in (word, found.other)]
        return [form for forms in (yield from gather(halves)) for form in forms]
    found.fixed = tuple(sorted(fixed + found.fixed))
    yield from gather([learn_guard(oracle, found), learn_omissions(oracle, found)])
    return [found]


def _settle(oracle: Oracle, word: int, free: Bits) -> Task[int]:
    """Moves to a word nearby that has no invalid field and shows all its operands."""
    steps = [1 << bit for bit in free if bit not in REUSE]
    pairs = [3 << bit for bit in free if bit + 1 in free and bit not in REUSE]
    while True:
        base, *texts = yield from oracle.texts([word, *(word ^ step for step in steps)])
        assert base
        near = {word ^ step: text for step, text in zip(steps, texts, strict=True) if text}
        if base.flaws and all(text.flaws >= base.flaws for text in near.values()):
            far = [word ^ a ^ b for a, b in combinations([s for s in steps if s >> 68], 2)]
            far += [word | mask_of(bits) for bits in REGISTER_FIELDS if set(bits) <= set(free)]
            far += _scattered(word, tuple(bit for bit in MODIFIERS if bit in free), 200)
            near = {w: t for w, t in zip(far, (yield from oracle.texts(far)), strict=True) if t}
        mended = [w for w, text in near.items() if text.flaws < base.flaws]
        longer = [
            w
            for w, text in near.items()
            if text.flaws <= base.flaws
            and len(text.kinds) > len(base.kinds)
            and text.gaps[0].split()[0] == base.gaps[0].split()[0]
        ]
        if mended:
            word = min(mended, key=lambda w: near[w].flaws)
        elif longer:
            # With two bits set, a number that just appeared survives any single flip.
            twos = [word ^ pair for pair in reversed(pairs) if pair & (word ^ longer[0])]
            texts = yield from oracle.texts(twos)
            same = [
                w for w, t in zip(twos, texts, strict=True) if t and t.gaps == near[longer[0]].gaps
            ]
            word = [*same, longer[0]][0]
        else:
            return word


def _clear_predicates(oracle: Oracle, word: int, free: Bits) -> Task[int]:
    """P3, P5 and P6 are one flip from PT, which may go unprinted."""
    for bits in PREDICATE_FIELDS:
        old, new = yield from oracle.texts([word, deposit(word, bits, 0)])
        if old and new and old.gaps == new.gaps and set(bits) <= set(free):
            word = deposit(word, bits, 0) if extract(word, bits).bit_count() == 2 else word
    return word


class _Learner:
    def __init__(self, oracle: Oracle, word: int, free: Bits) -> None:
        self.oracle, self.word, self.free = oracle, word, free
        self.dice = random.Random(word)
        self.gaps: list[Gap] = []
        self.base: Text

    def learn(self) -> Task[Form | Split]:
        base, *texts = yield from self.oracle.texts(
            [self.word, *(self.word ^ 1 << b for b in self.free)]
        )
        assert base
        self.base = base
        flips = {b: t for b, t in zip(self.free, texts, strict=True) if t}
        for bit, text in sorted(flips.items(), key=lambda flip: flip[1].mnemonic == base.mnemonic):
            if not text.has_shape_of(base) or (
                text.values != base.values and text.gaps != base.gaps
            ):
                return Split(bit, self.word ^ 1 << bit)
        numbers = [fit_number(index, self.word, base, flips) for index in range(len(base.kinds))]
        self.gaps = [
            Gap(
                self.oracle,
                self.word,
                base,
                i,
                [(b,) for b, t in flips.items() if t.gaps[i] != gap],
            )
            for i, gap in enumerate(base.gaps)
        ]
        knobs = tuple(bit for bit in self.free if not any(bit in n.bits for n in numbers))
        stiff = {bit for bit in knobs if bit not in flips}
        while True:
            yield from gather([gap.fit() for gap in self.gaps])
            words = self._trials(knobs, stiff)
            legal = self._legal(words, (yield from self.oracle.texts(words)))
            wrong = sorted((w for w, t in legal.items() if self._errors(w, t)), key=self._distance)
            if not wrong:
                break
            if split := (yield from self._correct(wrong)):
                return split
        stiff -= {bit for word in legal for bit in bits_of(word ^ self.word)}
        return Form(self.word, base, tuple(stiff - set(REUSE)), numbers, self.gaps)

    def _distance(self, word: int) -> int:
        return (word ^ self.word).bit_count()

    def _has_operands(self, text: Text) -> bool:
        return text.has_shape_of(self.base) and text.values == self.base.values

    def _legal(self, words: list[int], texts: list[Text | None]) -> dict[int, Text]:
        return {w: t for w, t in zip(words, texts, strict=True) if t and not t.flaws}

    def _errors(self, word: int, text: Text) -> list[Gap]:
        if not self._has_operands(text):
            return self.gaps
        return [gap for gap in self.gaps if not gap.explains(word, text)]

    def _trials(self, knobs: Bits, stiff: set[int]) -> list[int]:
        choices = {choice.bits: choice for gap in self.gaps for choice in gap.choices}
        live = sorted({bit for bits in choices for bit in bits} - set(REUSE))
        idle = [bit for bit in knobs if bit not in (*live, *stiff, *REUSE)]
        suspects = [*live, *sorted(stiff - set(REUSE))]
        partners = suspects + [bit for bit in idle if bit in MODIFIERS]
        words = [self.word ^ (1 << a | 1 << b) for a in suspects for b in partners]
        for bits, choice in choices.items():
            valid = set(choice.valid_values())
            for value, word in enumerate(variants(self.word, bits)):
                words.append(word)
                if len(bits) < 7:
                    words += (
                        [word ^ mask_of(idle)] if value in valid else [word ^ 1 << b for b in live]
                    )
        dice = random.Random(self.word)
        for trial in range(RANDOM_TRIALS if len(live) > 4 or stiff - set(REUSE) else 8):
            word = self.word ^ deposit(0, tuple(idle), _sparse(dice, len(idle) + 1) * (trial % 2))
            for bits, choice in choices.items():
                word = deposit(word, bits, dice.choice(choice.valid_values() or [0]))
            if trial % 4 == 0:
                word ^= deposit(0, tuple(sorted(stiff)), _sparse(dice, len(stiff) + 1))
            words.append(word)
        return words

    def _shrink(self, word: int) -> Task[tuple[int, Text]]:
        """A word that the model still gets wrong, with no needless difference from the base."""
        while True:
            nearer = [word ^ 1 << bit for bit in bits_of(word ^ self.word)]
            legal = self._legal([word, *nearer], (yield from self.oracle.texts([word, *nearer])))
            needless = [w ^ word for w in nearer if w in legal and self._errors(w, legal[w])]
            if not needless:
                return word, legal[word]
            jumps = [word ^ sum(needless[:count]) for count in range(len(needless), 0, -1)]
            legal = self._legal(jumps, (yield from self.oracle.texts(jumps)))
            word = next((w for w, text in legal.items() if self._errors(w, text)), jumps[-1])

    def _correct(self, wrong: list[int]) -> Task[Split | None]:
        nearest = [
            word for word in wrong[:16] if self._distance(word) <= self._distance(wrong[0]) + 1
        ]
        before = [gap.groups for gap in self.gaps]
        for word, text in (yield from gather([self._shrink(word) for word in nearest])):
            causes = bits_of(word ^ self.word)
            if not self._has_operands(text):
                return Split(causes[-1], word)
            for gap in self._errors(word, text):
                gap.link(causes)
        if before == [gap.groups for gap in self.gaps]:
            return Split(bits_of(wrong[0] ^ self.word)[-1], wrong[0])
        return None

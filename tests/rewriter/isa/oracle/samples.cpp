#include "tests/rewriter/isa/oracle/samples.hpp"

#include <random>

#include "rewriter/cubin/target.hpp"
#include "rewriter/isa/table.hpp"
#include "tests/support/must.hpp"

namespace ffmafix::isa {
namespace {

constexpr Field kOperandsAndModifiers{16, 64}, kMoreModifiers{80, 11};

/// Stall 1, no yield and no scoreboards, which every instruction accepts.
Word with_plain_control(Word word) {
  word = kControl.set(word, 0);
  word = kReadBarrier.set(kWriteBarrier.set(word, kNoBarrier), kNoBarrier);
  return kNoYield.set(kStall.set(word, 1), 1);
}

const std::vector<Number>& numbers_of(const Form& form) {
  thread_local std::map<const Form*, std::vector<Number>> known;
  const auto [entry, is_new] = known.try_emplace(&form);
  for (const Piece& piece : is_new ? read_pieces(form.text) : std::vector<Piece>{}) {
    if (piece.number) entry->second.push_back(*piece.number);
  }
  return entry->second;
}

Word kind_of(const Form& form, Word word) {
  for (const Number& number : numbers_of(form)) {
    const std::uint64_t value = number.bits.get(word);
    const bool is_register = number.kind <= NumberKind::uniform_pred;
    const bool is_special = is_register ? value == number.bits.get(~Word{0})
                                        : number.is_float() || std::popcount(value) < 2;
    if (!is_special) word = number.bits.set(word, !is_register && number.get(word) < 0 ? ~0ULL : 3);
  }
  return kGuard.set(kControl.set(word, kReuse.get(word) != 0), 0);
}

Word random_word_of(const Form& form, std::mt19937_64& dice) {
  Word word = with_plain_control(kGuard.set(form.pattern, dice() % 8));
  for (const Piece& piece : read_pieces(form.text)) {
    if (piece.number) {
      const std::uint64_t values[] = {0, ~0ULL, dice() % 128, dice()};
      word = piece.number->bits.set(word, values[dice() % 4]);
      continue;
    }
    for (int attempt = 0; attempt == 0 || (attempt < 1000 && !piece.entry(word)); ++attempt) {
      word = piece.bits.set(word, dice());
    }
  }
  return word;
}

}  // namespace

void WordKinds::add_cubin(ByteView bytes) {
  const cubin::Cubin cubin = test::must(cubin::read(bytes));
  const Arch arch = arch_of(test::must(cubin::target_of(cubin)).sm).value();
  for (const cubin::Section& section : cubin.sections) {
    for (std::size_t at = 0; cubin::is_code(section) && at < section.data.size();
         at += kWordBytes) {
      add(arch, load<Word>(section.data, at).value());
    }
  }
}

void WordKinds::add(Arch arch, Word word) {
  const Form* form = find_form(arch, word);
  by_kind_[arch].emplace(form != nullptr ? kind_of(*form, word) : word, word);
}

std::vector<Word> WordKinds::words(Arch arch) const {
  std::vector<Word> words;
  if (!by_kind_.contains(arch)) return words;
  for (const auto& [kind, word] : by_kind_.at(arch)) words.push_back(word);
  return words;
}

std::vector<Word> words_of_every_form(Arch arch, unsigned per_form) {
  std::mt19937_64 dice(sm_number(arch));
  std::vector<Word> words;
  for (const Form& form : forms_of(arch)) {
    for (unsigned i = 0; i < per_form; ++i) words.push_back(random_word_of(form, dice));
  }
  return words;
}

std::vector<Word> words_of_every_opcode(Arch arch, unsigned per_opcode) {
  std::mt19937_64 dice(sm_number(arch));
  std::vector<Word> words;
  const auto sparse_bits = [&] {
    const auto bits = dice();
    return bits & dice();
  };
  for (unsigned i = 0; i < per_opcode << (kOpcode.width + 1); ++i) {
    Word word = kUniformFlag.set(kOpcode.set(0, i % (1 << kOpcode.width)), i >> kOpcode.width & 1);
    word = kOperandsAndModifiers.set(word, sparse_bits());
    word = kMoreModifiers.set(word, sparse_bits() % (1 << kMoreModifiers.width));
    words.push_back(with_plain_control(kGuard.set(word, dice() % 8)));
  }
  return words;
}

}  // namespace ffmafix::isa

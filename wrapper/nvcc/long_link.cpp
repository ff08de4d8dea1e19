#include "wrapper/nvcc/long_link.hpp"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "rewriter/support/file.hpp"

namespace ffmafix::nvcc {
namespace {

bool is_hidden_link(const Step& step) {
  return step.role == Role::nvlink && step.words.size() == 3 && step.words[1].value == "-optf";
}

/// The name for the object of the source that is the `repeat`th, from 0, to ask for `object`.
Word numbered(const Word& object, unsigned repeat) {
  return repeat == 0 ? object : double_quoted(fmt::format("{}.{}.o", object.value, repeat));
}

}  // namespace

bool has_hidden_link(const std::vector<Step>& steps) {
  return std::ranges::any_of(steps, is_hidden_link);
}

Status reveal_links(std::vector<Step>& steps) {
  for (Step& step : steps) {
    if (!is_hidden_link(step)) continue;
    FFMAFIX_TRY(const Bytes options, read_file(step.words[2].value));
    Words words = {step.words[0]};
    for (Word& word : split_words(as_text(options), Syntax::options_file)) {
      words.push_back(literal(std::move(word.value)));
    }
    step = make_command(Role::nvlink, std::move(words));
  }
  return {};
}

void separate_objects(std::vector<Step>& steps) {
  std::map<std::string, unsigned> writers;
  std::map<std::string, unsigned> pruned;
  // A step names the objects in the order in which they were compiled.
  const auto renumber = [&](Word& word, std::map<std::string, unsigned>& mentions) {
    const auto found = writers.find(word.value);
    if (found == writers.end() || found->second < 2) return;
    const unsigned repeat = mentions[word.value]++;
    word = numbered(word, repeat);
  };
  for (Step& step : steps) {
    const Words before = step.words;
    const auto output = step.index_after("-o");
    if (step.role == Role::nvprune) renumber(step.words.back(), pruned);
    if ((step.role == Role::host_compile || step.role == Role::nvprune) && output) {
      Word& object = step.words[*output];
      const unsigned repeat = writers[object.value]++;
      object = numbered(object, repeat);
    } else if (step.role == Role::nvlink || step.role == Role::host_link) {
      std::map<std::string, unsigned> mentions;
      for (Word& word : step.words) renumber(word, mentions);
    }
    if (!std::ranges::equal(before, step.words, {}, &Word::value, &Word::value)) {
      step.text = join_words(step.words);
    }
  }
}

}  // namespace ffmafix::nvcc

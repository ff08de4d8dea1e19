#include "rewriter/report/listing_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "rewriter/support/text.hpp"

namespace ffmafix {
namespace {

using Instructions = std::span<const ListedInstruction>;

constexpr std::size_t kLiveColumn = 60, kWidestLeftSide = 100;
/// How many instructions may be skipped, on both sides together, to find two that are alike.
constexpr std::size_t kFarthestMatch = 512;
constexpr std::string_view kRed = "\x1b[31m", kGreen = "\x1b[32m", kPlain = "\x1b[0m";

/// Guards stand to the left of `margin`, so that the mnemonics line up.
std::string line_of(const ListedInstruction& instruction, std::size_t margin) {
  const std::size_t guard = instruction.text.starts_with('@') ? instruction.text.find(' ') + 1 : 0;
  std::string text = std::string(margin - std::min(guard, margin - 1), ' ') + instruction.text;
  if (!instruction.live.empty())
    text = fmt::format("{:{}} // {}", text, margin + kLiveColumn, instruction.live);
  return fmt::format("/*{:04x}*/{}{}{}", instruction.offset, instruction.control.empty() ? "" : " ",
                     instruction.control, text);
}

/// What stays when code moves: the text without reuse flags, and without the offsets of branches.
std::string essence_of(const ListedInstruction& instruction) {
  std::string text = instruction.text;
  for (std::size_t at = 0; (at = text.find(".reuse", at)) != std::string::npos;) text.erase(at, 6);
  return text.substr(0, std::min({text.find(".L_x_"),
                                  contains(text, "BRX") ? text.find(" -0x") : std::string::npos}));
}

/// Whether `now` is the FADD that ends the replacement of an FFMA, or the second half of a dot
/// product.
bool gives_result_of(std::string_view old, std::string_view now) {
  const auto destination = [](std::string_view text) {
    text = text.substr(0, text.find(','));
    return text.substr(text.rfind(' ') + 1);
  };
  return ((contains(old, "FFMA") && contains(now, "FADD")) ||
          (contains(old, "IDP.4A") && contains(now, "IDP.2A.HI"))) &&
         destination(old) == destination(now);
}

class SideBySide {
 public:
  SideBySide(Instructions left, Instructions right, bool in_colour)
      : sides_{left, right}, in_colour_(in_colour) {
    for (unsigned side = 0; side < 2; ++side) {
      for (const ListedInstruction& instruction : sides_[side])
        essences_[side].push_back(essence_of(instruction));
    }
    for (const ListedInstruction& instruction : left)
      width_ = std::max(width_, line_of(instruction, kMargin).size());
    width_ = std::min(width_, kWidestLeftSide + (left.empty() ? 0 : left.front().live.size()));
  }

  std::string text() && {
    while (next_[0] < sides_[0].size() || next_[1] < sides_[1].size()) {
      const auto [removed, added] = distances_to_match();
      // The last instruction of a replacement gives the result, so the two lists end together.
      for (std::size_t row = std::max(removed, added); row > 0; --row)
        add_row(row <= removed, row <= added, false);
      if (removed + added == 0) add_row(true, true, true);
    }
    return std::move(text_);
  }

 private:
  static constexpr std::size_t kMargin = 7;

  bool is_alike(std::size_t left, std::size_t right) const {
    return next_[0] + left < sides_[0].size() && next_[1] + right < sides_[1].size() &&
           essences_[0][next_[0] + left] == essences_[1][next_[1] + right];
  }

  /// How many instructions to pass on each side: up to the last of a replacement, or to a match.
  std::pair<std::size_t, std::size_t> distances_to_match() const {
    const std::size_t left_rest = sides_[0].size() - next_[0],
                      right_rest = sides_[1].size() - next_[1];
    for (std::size_t right = 0; left_rest > 0 && right < std::min(right_rest, kFarthestMatch);
         ++right) {
      if (is_alike(0, right)) break;
      if (gives_result_of(essences_[0][next_[0]], essences_[1][next_[1] + right]))
        return {1, right + 1};
    }
    for (std::size_t sum = 0; sum < kFarthestMatch; ++sum) {
      for (std::size_t left = 0; left <= sum; ++left) {
        if (is_alike(left, sum - left)) return {left, sum - left};
      }
    }
    return {std::min(left_rest, kFarthestMatch), std::min(right_rest, kFarthestMatch)};
  }

  std::string painted(const std::string& text, std::string_view colour, bool is_same) const {
    return in_colour_ && !is_same && !trim(text).empty()
               ? fmt::format("{}{}{}", colour, text, kPlain)
               : text;
  }

  void add_row(bool has_left, bool has_right, bool is_same) {
    const ListedInstruction none;
    const ListedInstruction& left = has_left ? sides_[0][next_[0]++] : none;
    const ListedInstruction& right = has_right ? sides_[1][next_[1]++] : none;
    const auto labels = [](const ListedInstruction& side) {
      return side.labels.empty() ? "" : join(side.labels, ": ") + ':';
    };
    if (!left.labels.empty() || !right.labels.empty()) {
      const std::string row = fmt::format("{:{}}   {}", labels(left), width_, labels(right));
      text_ += row.substr(0, row.find_last_not_of(' ') + 1) + '\n';
    }
    const char mark = is_same ? ' ' : !has_left ? '>' : !has_right ? '<' : '|';
    text_ += painted(fmt::format("{:{}}", has_left ? line_of(left, kMargin) : "", width_), kRed,
                     is_same) +
             ' ' + mark;
    text_ += has_right ? ' ' + painted(line_of(right, kMargin), kGreen, is_same) + '\n' : "\n";
  }

  const std::array<Instructions, 2> sides_;
  const bool in_colour_;
  std::array<std::vector<std::string>, 2> essences_;
  std::array<std::size_t, 2> next_{};
  std::size_t width_ = 1;
  std::string text_;
};

}  // namespace

std::string to_text(const ListedFunction& function) {
  std::string text = fmt::format(".text.{}:\n", function.name);
  for (const ListedInstruction& instruction : function.instructions) {
    for (const std::string& label : instruction.labels) text += label + ":\n";
    text += "        " + line_of(instruction, instruction.control.empty() ? 19 : 7) + '\n';
  }
  return text;
}

std::string to_text(const ListedFunction& left, const ListedFunction& right, bool in_colour) {
  return fmt::format(".text.{}:\n", left.name.empty() ? right.name : left.name) +
         SideBySide(left.instructions, right.instructions, in_colour).text();
}

}  // namespace ffmafix

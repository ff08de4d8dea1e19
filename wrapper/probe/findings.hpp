#pragma once

#include <string>
#include <vector>

#include "wrapper/probe/advice.hpp"

namespace ffmafix::probe {

/// A table of the rates, then what each card needs and the settings for all of them.
std::string to_text(const std::vector<Measurement>& measurements);

/// The JSON of docs/cards.md, with a final newline.
std::string to_json(const std::vector<Measurement>& measurements);

}  // namespace ffmafix::probe

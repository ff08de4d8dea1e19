#include "rewriter/emulator/launch.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <tuple>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "rewriter/support/text.hpp"

namespace ffmafix::emulator {
namespace {

using Json = nlohmann::json;

constexpr unsigned kFormatVersion = 1;
constexpr std::size_t kMaxTextBytes = 16 << 20;
constexpr int kMaxNesting = 8;
/// CUDA allows a kernel this many bytes of parameters.
constexpr std::size_t kMaxArguments = 32764;
constexpr std::array<std::string_view, 10> kTypeNames = {"f32", "f64", "i8",  "u8",  "i16",
                                                         "u16", "i32", "u32", "i64", "u64"};

Failure wrong(std::string cause) {
  return fail(std::move(cause), "write the launch as docs/emulator.md describes");
}

Result<Json> parse_json(std::string_view text) {
  if (text.size() > kMaxTextBytes) return wrong("a launch may take at most 16 MiB");
  bool too_deep = false;
  const auto note_depth = [&](int depth, Json::parse_event_t, const Json&) {
    too_deep |= depth > kMaxNesting;
    return false;
  };
  try {
    // The first pass keeps nothing: with a callback, a list of objects takes quadratic time.
    std::ignore = Json::parse(text, note_depth, true, true);
    if (too_deep) return wrong("it is nested too deeply");
    return Json::parse(text, nullptr, true, true);
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();  // "[json.exception.parse_error.101] parse error…"
    return wrong("it is not valid JSON: " + printable(what.substr(what.find("] ") + 2, 200)));
  }
}

Status check_keys(const Json& json, std::initializer_list<std::string_view> known) {
  if (!json.is_object()) return wrong("expected an object in braces");
  for (const auto& item : json.items()) {
    if (std::ranges::count(known, item.key()) > 0) continue;
    return fail(fmt::format("there is no key \"{}\"", printable(item.key())),
                "use one of " + join(known, ", "));
  }
  return {};
}

Result<std::uint64_t> whole_number(const Json& json, std::string_view key, std::uint64_t least,
                                   std::uint64_t most) {
  // Also as 256.0 or 1e9.
  const double value = json.is_number() ? json.get<double>() : -1;
  if (value == std::floor(value) && value >= double(least) && value <= double(most)) {
    return std::uint64_t(value);
  }
  return wrong(fmt::format("\"{}\" must be a whole number from {} to {}", key, least, most));
}

/// Leaves `value` alone if the key is missing.
template <class T>
Status read_optional(const Json& json, const char* key, std::uint64_t most, T& value) {
  if (!json.contains(key)) return {};
  FFMAFIX_TRY(value, whole_number(json[key], key, 0, most));
  return {};
}

/// A single value stands for a list of one.
Json as_list(const Json& json) { return json.is_array() ? json : Json::array({json}); }

Result<Extent> read_extent(const Json& json, const char* key, const Extent& most) {
  Extent extent = {1, 1, 1};
  if (!json.contains(key)) return wrong(fmt::format("\"{}\" is missing", key));
  const Json sizes = as_list(json[key]);
  if (sizes.empty() || sizes.size() > 3)
    return wrong(fmt::format("\"{}\" takes 1 to 3 sizes", key));
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    FFMAFIX_TRY(extent[i], whole_number(sizes[i], key, 1, most[i]));
  }
  return extent;
}

std::optional<long double> number_of(const Json& json) {
  if (json.is_number_unsigned()) return json.get<std::uint64_t>();
  if (json.is_number_integer()) return json.get<std::int64_t>();
  if (json.is_number()) return json.get<double>();
  if (json == "inf" || json == "-inf") return json == "inf" ? HUGE_VALL : -HUGE_VALL;
  if (json == "nan" || json == "-nan") return std::nanl("");
  return std::nullopt;
}

/// Appends `count` elements, going round `values` as often as it takes.
Status append_values(const Json& values, std::uint64_t count, Argument& argument) {
  if (values.empty() || values.size() > count) return wrong("it has no values, or too many");
  for (std::uint64_t i = 0; i < count; ++i) {
    const std::optional<long double> value = number_of(values[i % values.size()]);
    if (!value || !argument.append_element(*value)) {
      return wrong(fmt::format("value {} is not a number of its type", i + 1));
    }
  }
  return {};
}

Status append_random(const Json& range, std::uint64_t count, unsigned seed, Argument& argument) {
  const auto failure = [] {
    return wrong("\"random\" takes [LOW, HIGH], within the type's range");
  };
  if (!range.is_array() || range.size() != 2 || !range[0].is_number() || !range[1].is_number()) {
    return failure();
  }
  const double low = range[0], high = range[1];
  if (low > high) return failure();
  std::mt19937 random(seed);
  for (std::uint64_t i = 0; i < count; ++i) {
    const double value = low + (high - low) * std::ldexp(random(), -32);
    if (!argument.append_element(argument.type > Type::f64 ? std::floor(value) : value)) {
      return failure();
    }
  }
  return {};
}

Result<Argument> read_argument(const Json& json, unsigned position, std::uint64_t bytes_left) {
  FFMAFIX_CHECK(check_keys(json, {"name", "type", "value", "count", "values", "random"}));
  const Json name = json.value("name", Json(fmt::format("argument {}", position)));
  const Json type_name = json.value("type", Json());
  const auto* type =
      std::ranges::find(kTypeNames, type_name.is_string() ? type_name.get<std::string>() : "");
  if (type == kTypeNames.end()) return wrong("\"type\" must be one of " + join(kTypeNames, ", "));
  if (!name.is_string()) return wrong("\"name\" must be a string");
  Argument argument{.name = name, .type = Type(type - kTypeNames.begin())};
  argument.is_buffer = json.contains("count") || json.contains("values");
  if (argument.is_buffer == json.contains("value") ||
      json.count("value") + json.count("values") + json.count("random") > 1) {
    return wrong(
        R"(it needs "value", "values", or "count" with at most one of "values", "random")");
  }

  const Json values = as_list(json.value(argument.is_buffer ? "values" : "value", Json(0)));
  FFMAFIX_TRY(const std::uint64_t count,
              whole_number(json.value("count", Json(values.size())), "count", 1,
                           bytes_left / size_of(argument.type)));
  FFMAFIX_CHECK(json.contains("random") ? append_random(json["random"], count, position, argument)
                                        : append_values(values, count, argument));
  return argument;
}

Result<std::vector<Argument>> read_arguments(const Json& list) {
  if (!list.is_array()) return wrong("\"arguments\" must be a list");
  if (list.size() > kMaxArguments) {
    return wrong(fmt::format("no kernel takes more than {} arguments", kMaxArguments));
  }
  std::vector<Argument> arguments;
  std::uint64_t bytes_left = kMaxMemoryBytes;
  for (const Json& json : list) {
    Result<Argument> argument = read_argument(json, arguments.size() + 1, bytes_left);
    if (!argument) {
      return fail(fmt::format("argument {}: {}", arguments.size() + 1, argument.error().cause),
                  argument.error().remedy);
    }
    bytes_left -= argument->data.size();
    arguments.push_back(std::move(*argument));
  }
  return arguments;
}

}  // namespace

Result<Launch> read_launch(std::string_view text) {
  FFMAFIX_TRY(const Json json, parse_json(text));
  FFMAFIX_CHECK(check_keys(json, {"version", "kernel", "grid", "block", "shared_bytes",
                                  "stack_bytes", "max_instructions", "arguments"}));
  if (json.contains("version") && json["version"] != kFormatVersion) {
    return fail("this ffmafix reads only launches of \"version\" 1", "update ffmafix");
  }
  if (!json.contains("kernel") || !json["kernel"].is_string()) {
    return wrong("\"kernel\" must name the kernel");
  }
  Launch launch{.kernel = json["kernel"]};
  FFMAFIX_TRY(launch.grid, read_extent(json, "grid", {0x7fffffff, 65535, 65535}));
  FFMAFIX_TRY(launch.block, read_extent(json, "block", {1024, 1024, 64}));
  FFMAFIX_CHECK(read_optional(json, "shared_bytes", 227 << 10, launch.shared_bytes));
  FFMAFIX_CHECK(read_optional(json, "stack_bytes", 64 << 10, launch.stack_bytes));
  FFMAFIX_CHECK(read_optional(json, "max_instructions", 1ULL << 53, launch.max_instructions));
  if (json.contains("arguments")) {
    FFMAFIX_TRY(launch.arguments, read_arguments(json["arguments"]));
  }
  return launch;
}

std::string buffers_to_json(const std::vector<Argument>& arguments) {
  std::vector<std::string> buffers;
  for (const Argument& argument : arguments) {
    if (!argument.is_buffer) continue;
    std::string values;
    for (std::size_t i = 0; i < argument.count(); ++i) {
      const char* quote = std::isfinite(argument.element(i)) ? "" : "\"";
      values += fmt::format("{0}{1}{2}{1}", i == 0 ? "" : ", ", quote, argument.element_text(i));
    }
    buffers.push_back(fmt::format(R"(  {{"name": {}, "type": "{}", "values": [{}]}})",
                                  Json(argument.name).dump(),
                                  kTypeNames[std::size_t(argument.type)], values));
  }
  return fmt::format("{{\"version\": {}, \"buffers\": [\n{}\n]}}\n", kFormatVersion,
                     join(buffers, ",\n"));
}

}  // namespace ffmafix::emulator

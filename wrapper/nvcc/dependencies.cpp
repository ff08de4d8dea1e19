#include "wrapper/nvcc/dependencies.hpp"

#include <cctype>
#include <filesystem>
#include <set>

#include "rewriter/support/text.hpp"

namespace ffmafix::nvcc {
namespace {

/// A file name as nvcc writes it into a rule: spaces escaped, and `\\` taken for a separator.
std::string for_make(std::string_view name) {
  std::string text;
  for (std::size_t at = 0; at < name.size(); ++at) {
    if (name.substr(at).starts_with("\\\\")) {
      text += '/';
      ++at;
    } else {
      if (name[at] == ' ') text += '\\';
      text += name[at];
    }
  }
  return text;
}

/// The header that a marker such as `# 1 "a.h" 1 3` enters (flag 1), or "". Flag 3 marks a system
/// header.
std::string_view entered_header(std::string_view line, bool with_system_headers) {
  const std::size_t open = line.find('"');
  const std::size_t close = line.rfind('"');
  if (open == close || line.size() < 3 || std::isdigit(static_cast<unsigned char>(line[2])) == 0) {
    return {};
  }
  const std::string_view name = line.substr(open + 1, close - open - 1);
  const std::string_view flags = line.substr(close + 1);
  const bool wanted = contains(flags, "1") && (with_system_headers || !contains(flags, "3"));
  return wanted && !name.starts_with('<') ? name : std::string_view{};
}

std::vector<std::string> headers_in(const std::vector<std::string>& texts,
                                    const std::string& source, bool with_system_headers) {
  std::vector<std::string> headers;
  std::set<std::string_view> known = {"", source};
  for (const std::string_view text : texts) {
    for (std::size_t at = text.find("\n# "); at != std::string_view::npos;
         at = text.find("\n# ", at + 1)) {
      const std::string_view line = text.substr(at + 1, text.find('\n', at + 1) - at - 1);
      const std::string_view header = entered_header(line, with_system_headers);
      if (known.insert(header).second) headers.push_back(for_make(header));
    }
  }
  return headers;
}

std::string target_of(const Arguments& arguments, const std::string& source) {
  std::string target = arguments.last("-MT");
  // Under -M and -MM, -o names the file for the rule itself.
  if (target.empty() && !arguments.has("-M") && !arguments.has("-MM")) {
    target = arguments.last("-o");
  }
  if (target.empty()) target = std::filesystem::path(source).stem().string() + ".o";
  return arguments.has("-odir") ? arguments.last("-odir") + '/' + target : target;
}

}  // namespace

std::string dependency_rule(const Arguments& arguments, const std::string& source,
                            const std::vector<std::string>& preprocessed) {
  const bool with_system_headers = !arguments.has("-MM") && !arguments.has("-MMD");
  const std::vector<std::string> headers = headers_in(preprocessed, source, with_system_headers);
  std::string rule = target_of(arguments, source) + " : " + for_make(source);
  for (const std::string& header : headers) rule += " \\\n    " + header;
  rule += '\n';
  if (arguments.has("-MP")) {
    for (const std::string& header : headers) rule += '\n' + header + ":\n";
  }
  return rule;
}

}  // namespace ffmafix::nvcc

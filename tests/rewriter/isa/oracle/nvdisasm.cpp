#include "tests/rewriter/isa/oracle/nvdisasm.hpp"

#include <map>
#include <set>

#include "rewriter/cubin/symbols.hpp"
#include "rewriter/cubin/target.hpp"
#include "rewriter/isa/parse.hpp"
#include "rewriter/support/text.hpp"
#include "tests/support/command.hpp"
#include "tests/support/compile.hpp"
#include "tests/support/files.hpp"
#include "tests/support/must.hpp"
#include "tests/support/text.hpp"

namespace ffmafix::isa {
namespace {

using test::between;
using test::must;

// nvdisasm's analysis is quadratic in a block's length, so a branch follows this many words.
constexpr std::size_t kBlockLength = 100;

std::string target_number(Arch arch) {
  return std::to_string(sm_number(arch)) + (arch == Arch::sm_90 ? "a" : "");
}

Bytes bytes_of(const std::vector<Word>& words) {
  Bytes bytes;
  for (const Word word : words) append(bytes, word);
  return bytes;
}

std::optional<std::size_t> index_of(std::string_view line) {
  if (!trim(line).starts_with("/*")) return std::nullopt;
  return std::stoul(std::string(between(line, "/*", "*/")), nullptr, 16) / kWordBytes;
}

std::vector<Word> without_named(const std::vector<Word>& words, std::string_view errors) {
  std::vector<bool> is_named(words.size());
  for (const std::string& line : test::words_of(errors, "\n")) {
    const std::string address(between(line, "at address ", " "));
    if (!address.empty()) is_named.at(std::stoul(address, nullptr, 16) / kWordBytes) = true;
  }
  std::vector<Word> rest;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (!is_named[i]) rest.push_back(words[i]);
  }
  if (rest.size() == words.size()) throw std::runtime_error(std::string(errors));
  return rest;
}

Bytes kernel_with_code(const test::Toolkit& toolkit, Arch arch, const std::vector<Word>& code) {
  const test::Source empty{"empty", "__global__ void empty() {}"};
  cubin::Cubin cubin = must(cubin::read(
      must(test::compile_cubin(toolkit, empty, {.target = "sm_" + target_number(arch)}))));
  for (cubin::Section& section : cubin.sections) {
    if (cubin::is_code(section)) section.data = bytes_of(code);
  }
  Bytes& symbols = cubin.sections[cubin::symbol_table_index(cubin).value()].data;
  for (std::size_t at = 0; at < symbols.size(); at += sizeof(Elf64_Sym)) {
    Elf64_Sym symbol = load<Elf64_Sym>(symbols, at).value();
    if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC) symbol.st_size = code.size() * kWordBytes;
    store(symbols, at, symbol);
  }
  return cubin::write(cubin);
}

RegisterSet named_register(std::string_view file, unsigned number) {
  if (file == "GPR") return RegisterSet::of(Reg(number));
  if (file == "UGPR") return RegisterSet::of(UniformReg(number));
  return file == "PRED" ? RegisterSet::of(Pred(number)) : RegisterSet::of(UniformPred(number));
}

/// The register of each column of the chart, from its heading, whose numbers read downwards.
std::map<std::size_t, RegisterSet> read_columns(const std::vector<std::string>& lines) {
  std::vector<std::string_view> heading;
  for (const std::string& line : lines) {
    if (contains(line, "// +") && !heading.empty()) break;
    if (contains(line, "// |")) heading.push_back(between(line, "// ", "\n"));
  }
  std::map<std::size_t, RegisterSet> columns;
  for (std::size_t column = 0; column < heading.at(0).size(); ++column) {
    std::string digits;
    for (const std::string_view row : heading) {
      if (std::isdigit(row[column]) != 0) digits += row[column];
    }
    const std::string_view title =
        between(heading[0].substr(heading[0].rfind('|', column)), "|", "|");
    if (!digits.empty()) columns[column] = named_register(trim(title), std::stoul(digits));
  }
  return columns;
}

}  // namespace

std::vector<Line> nvdisasm_lines(const test::Toolkit& toolkit, Arch arch, std::vector<Word> words) {
  const test::TemporaryFolder folder;
  const auto run = [&] {
    const auto file = folder.write("words.bin", as_text(bytes_of(words)));
    return test::run(
        {{must(toolkit.tool("nvdisasm")), "--binary", "SM" + target_number(arch), file}});
  };
  process::Finished finished = run();
  while (finished.code != 0) {  // some illegal words fail the run; others are skipped
    words = without_named(words, finished.err);
    finished = run();
  }
  std::vector<Line> lines;
  for (const std::string& line : test::words_of(finished.out, "\n")) {
    const std::optional<std::size_t> index = index_of(line);
    if (!index || contains(line, "INVALID") || contains(line, "???")) continue;
    const std::string text = join(test::words_of(between(line, "*/", ";"), " "), " ") + " ;";
    lines.push_back({words.at(*index), std::int64_t(*index * kWordBytes), text});
  }
  return lines;
}

std::vector<Marks> nvdisasm_marks(const test::Toolkit& toolkit, Arch arch,
                                  const std::vector<Word>& words) {
  std::vector<Word> code;
  for (const Word word : words) {
    code.push_back(word);
    if (code.size() % (kBlockLength + 1) == kBlockLength)
      code.push_back(must(parse(arch, "BRA 0x10")));
  }
  code.push_back(must(parse(arch, "EXIT")));
  const std::vector<std::string> lines =
      test::words_of(must(test::disassemble(toolkit, kernel_with_code(toolkit, arch, code),
                                            {"-c", "-plr", "-lrm", "narrow"})),
                     "\n");
  const std::map<std::size_t, RegisterSet> columns = read_columns(lines);

  std::vector<Marks> marks;
  for (const std::string& line : lines) {
    const std::optional<std::size_t> index = index_of(line);
    if (!index || *index % (kBlockLength + 1) == kBlockLength || *index + 1 == code.size())
      continue;
    const char* row = between(line, "// ", "\n").data();
    Marks& marked = marks.emplace_back();
    for (const auto& [column, name] : columns) {
      if (row[column] == 'v' || row[column] == 'x') marked.reads |= name;
      if (row[column] == '^' || row[column] == 'x') marked.writes |= name;
    }
  }
  return marks;
}

}  // namespace ffmafix::isa

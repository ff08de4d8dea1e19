#include "tests/proofs/provers.hpp"

#include "tests/proofs/gappa.hpp"
#include "tests/proofs/smt.hpp"
#include "tests/support/command.hpp"
#include "tests/support/files.hpp"
#include "tests/support/text.hpp"

namespace ffmafix::test {
namespace {

std::string python() { return repository_path(".toolkits/venv/bin/python"); }

}  // namespace

Status find_provers() {
  if (find_program("gappa") && output_of({.words = {python(), "-c", "import bitwuzla"}})) return {};
  return fail("the proofs need Gappa and Bitwuzla", "run toolchain/setup.sh");
}

std::string lemma(std::string_view name, const std::map<std::string, std::string>& blanks) {
  std::string text = read_text(repository_path("tests/proofs/lemmas") / name);
  for (const auto& [blank, filling] : blanks) {
    while (contains(text, blank)) text.replace(text.find(blank), blank.size(), filling);
  }
  return text;
}

std::string by_bitwuzla(const Listing& listing, std::string_view lemma) {
  const TemporaryFolder folder;
  const process::Finished finished =
      run({.words = {python(), repository_path("tests/proofs/solve.py"),
                     folder.write("lemma.smt2", to_smt(listing, lemma))}});
  if (finished.code == 0 && finished.out == "unsat\n") return std::string(kProved);
  if (finished.code == 0 && finished.out == "sat\n") return std::string(kRefuted);
  return listing.text() + finished.out + finished.err;
}

std::string by_gappa(const Listing& listing, std::string_view lemma) {
  const TemporaryFolder folder;
  const std::string script = to_gappa(listing, lemma);
  const process::Finished finished = run({.words = {"gappa", folder.write("lemma.g", script)}});
  // Gappa only warns of a hint that is no identity, and then relies on it.
  if (finished.code == 0 && finished.err.empty()) return std::string(kProved);
  if (contains(finished.err, "were not satisfied") || contains(finished.err, "not trivially equal"))
    return std::string(kRefuted);
  return script + finished.out + finished.err;
}

}  // namespace ffmafix::test

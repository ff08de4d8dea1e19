#include "wrapper/nvcc/time_log.hpp"

#include <fmt/core.h>

#include "wrapper/nvcc/console.hpp"

namespace ffmafix::nvcc {
namespace {

constexpr std::string_view kHeader =
    "source file name , phase name , phase input files , phase output file , arch , tool, metric , "
    "unit\n";

std::string value_after(const Step& step, std::string_view option) {
  const auto index = step.index_after(option);
  return index ? step.words[*index].value : "";
}

}  // namespace

std::string time_row(const Step& step, std::chrono::duration<double, std::milli> time) {
  const Word* output = step.output();
  const std::string input = output && output - step.words.data() > 2
                                ? output[is_own_filter(step.role) ? -1 : -2].value
                                : "";
  const std::string source =
      step.role == Role::preprocess ? input : value_after(step, "--orig_src_file_name");
  const std::string architecture =
      value_after(step, "-arch") + step.after_prefix("-arch=") + step.after_prefix("--arch=");
  return fmt::format("{} , {} , {} , {} , {} , nvcc , {:.4f} , ms\n", source,
                     plain_name(step.words[0].value), input, output ? output->value : "",
                     architecture, time.count());
}

Status append_time_rows(const std::string& file, const std::string& rows) {
  if (file == "-") {
    print(stdout, std::string(kHeader) + rows);
    return {};
  }
  // One write in append mode, since the jobs of a parallel build share the file.
  std::FILE* stream = std::fopen(file.c_str(), "ae");
  if (stream == nullptr) return in_file(fail("cannot append the times to it").value(), file);
  print(stream, std::ftell(stream) == 0 ? std::string(kHeader) + rows : rows);
  std::fclose(stream);
  return {};
}

}  // namespace ffmafix::nvcc

#pragma once

#include <filesystem>
#include <map>
#include <mutex>

#include "rewriter/files/stand_ins.hpp"

namespace ffmafix::cli {

/// Compiles with the first ptxas that takes the PTX, or else with the driver. It looks for them
/// when it is first asked.
class InstalledCompiler : public PtxCompiler {
 public:
  bool lacks(unsigned sm) override;
  Result<Bytes> compile(const PtxJob& job) override;

 private:
  struct Ptxas {
    std::filesystem::path program;
    std::string help;  ///< lists its architectures

    bool knows(unsigned sm) const;
  };

  const std::vector<Ptxas>& assemblers();
  bool has_driver();
  bool is_unknown_to_all(unsigned sm);

  std::once_flag assemblers_found_, driver_started_;
  std::vector<Ptxas> assemblers_;
  bool has_driver_ = false;
  std::map<unsigned, bool> lacking_;
};

}  // namespace ffmafix::cli

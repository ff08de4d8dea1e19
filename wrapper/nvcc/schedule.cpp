#include "wrapper/nvcc/schedule.hpp"

#include <algorithm>
#include <condition_variable>
#include <map>
#include <mutex>
#include <numeric>
#include <thread>

namespace ffmafix::nvcc {
namespace {

enum class Reach {
  named_files,  ///< it reads only what its words name
  source,       ///< it may read whatever was made from its source
  everything,
};

Reach reach_of(Role role) {
  switch (role) {
    case Role::preprocess:
    case Role::cudafe:
    case Role::cicc:
    case Role::ptxas:
    case Role::tileiras:
    case Role::nvlink:
    case Role::mark:
    case Role::assemble_marked:
    case Role::rewrite: return Reach::named_files;
    case Role::dependencies:
    case Role::fatbinary:
    case Role::host_compile:
    case Role::removal: return Reach::source;
    default: return Reach::everything;
  }
}

std::vector<std::string> files_written(const Step& step) {
  std::vector<std::string> files;
  if (const Word* output = step.output()) files.push_back(output->value);
  if (step.role == Role::dependencies && !step.words.empty()) files.push_back(step.words[0].value);
  if (const auto tile_ir = step.index_after("--tile_bc_file_name"))
    files.push_back(step.words[*tile_ir].value);
  const auto module_id = step.index_after("--module_id_file_name");
  if (module_id && step.has("--gen_module_id_file")) files.push_back(step.words[*module_id].value);
  return files;
}

/// With --keep, sources of one name share their intermediate files.
bool writes_a_file_twice(const std::vector<Step>& steps) {
  std::map<std::string, unsigned> writers;
  for (const Step& step : steps) {
    for (const std::string& file : files_written(step)) {
      if (++writers[file] > 1) return true;
    }
  }
  return false;
}

class Queue {
 public:
  explicit Queue(const Prerequisites& prerequisites)
      : prerequisites_(prerequisites), states_(prerequisites.size(), State::waiting) {}

  /// Blocks until a step is ready. Nothing once all have started, or one has failed.
  std::optional<std::size_t> take() {
    std::unique_lock lock(mutex_);
    while (!failed_ && std::ranges::count(states_, State::waiting) != 0) {
      for (std::size_t step = 0; step < states_.size(); ++step) {
        if (!is_ready(step)) continue;
        states_[step] = State::running;
        return step;
      }
      changed_.wait(lock);
    }
    return std::nullopt;
  }

  void finish(std::size_t step, bool succeeded) {
    const std::lock_guard lock(mutex_);
    states_[step] = State::done;
    failed_ = failed_ || !succeeded;
    changed_.notify_all();
  }

 private:
  enum class State { waiting, running, done };

  bool is_ready(std::size_t step) const {
    const auto is_done = [&](std::size_t earlier) { return states_[earlier] == State::done; };
    return states_[step] == State::waiting && std::ranges::all_of(prerequisites_[step], is_done);
  }

  const Prerequisites& prerequisites_;
  std::vector<State> states_;
  bool failed_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
};

}  // namespace

Prerequisites prerequisites_of(const std::vector<Step>& steps) {
  const bool serial = writes_a_file_twice(steps);
  Prerequisites all;
  std::map<std::string, std::size_t> writer;
  std::size_t settled = 0;       // every step waits for those before this one
  std::size_t source_start = 0;  // the first step of the current source
  std::size_t gathered = 0;      // the source's steps wait for its steps before this one
  for (std::size_t index = 0; index < steps.size(); ++index) {
    const Step& step = steps[index];
    const Reach reach = serial ? Reach::everything : reach_of(step.role);
    // A removal between two sources is for files of the earlier one.
    const bool trails = step.role == Role::removal && index == source_start;
    const bool waits_for_all = reach == Reach::everything || trails || step.role == Role::nvlink;
    const bool follows_link = index >= 2 && steps[index - 2].role == Role::nvlink;
    if (waits_for_all && !(step.role == Role::nvlink && follows_link && !serial)) settled = index;

    std::vector<std::size_t>& before = all.emplace_back(settled);
    std::iota(before.begin(), before.end(), 0);
    const std::size_t end = reach == Reach::named_files ? gathered : index;
    for (std::size_t earlier = source_start; earlier < end; ++earlier) before.push_back(earlier);
    for (const Word& word : step.words) {
      if (writer.contains(word.value)) before.push_back(writer[word.value]);
    }

    for (const std::string& file : files_written(step)) writer[file] = index;
    if (reach != Reach::named_files) gathered = index + 1;
    if (reach == Reach::everything || trails) settled = index + 1;
    if (step.role == Role::host_compile) source_start = index + 1;
  }
  return all;
}

void run_in_order(const Prerequisites& prerequisites, unsigned threads,
                  const std::function<bool(std::size_t)>& run) {
  Queue queue(prerequisites);
  const auto work = [&] {
    while (const auto step = queue.take()) queue.finish(*step, run(*step));
  };
  std::vector<std::jthread> helpers;
  while (helpers.size() + 1 < std::min<std::size_t>(threads, prerequisites.size())) {
    helpers.emplace_back(work);
  }
  work();
}

}  // namespace ffmafix::nvcc

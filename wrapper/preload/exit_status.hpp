#pragma once

// A program may ignore a refused load and compute on without the kernel. So neither the process
// that had the refusal nor the first process of its run may exit with 0.
//
// A run has a marker: a path that FFMAFIX_RUNS hands down, and that a refusal creates. Unlike a
// descriptor, it reaches the children of programs that close everything.

namespace ffmafix::preload {

/// Makes this process the first of a new run, within those that it belongs to already.
void begin_run();

/// Learns the runs of this process from the environment, or begins one. Only the first call counts.
void join_runs();

/// Needs no memory once `join_runs` has been called.
void note_refusal() noexcept;

/// What this process is to exit with in place of `status`. A signal handler may call it.
int final_exit_status(int status) noexcept;

}  // namespace ffmafix::preload

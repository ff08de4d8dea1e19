#pragma once

namespace ffmafix::process {

/// Call it first in `main`. A write past `ulimit -f` then fails instead of ending the program, and
/// no file can take the place of a closed standard stream and receive its messages. A program that
/// we start inherits neither change.
void make_writes_safe();

}  // namespace ffmafix::process

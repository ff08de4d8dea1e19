#pragma once

#include "rewriter/isa/decode.hpp"

/// The shortest distances, in cycles, that NVIDIA's code has between a write and a read. Code that
/// comes closer is wrong, or follows a convention that we do not know. They are lower bounds, so
/// new code goes by latency.hpp instead.
namespace ffmafix::isa {

inline constexpr unsigned kLargestShortestDistance = 14;

/// For the registers and predicates `shared`, which `producer` writes and `consumer` reads.
unsigned shortest_distance(Arch arch, const Effects& producer, const Effects& consumer,
                           Word consumer_word, const RegisterSet& shared);
/// The same without hand-assembled code: what ptxas keeps, and never less.
unsigned shortest_compiled_distance(Arch arch, const Effects& producer, const Effects& consumer,
                                    Word consumer_word, const RegisterSet& shared);

/// Whether results of these pipes arrive in the order of issue, so that the scoreboard of the later
/// instruction covers both.
bool write_in_order(Pipe earlier, Pipe later);
/// Likewise for the reading of their sources.
bool read_in_order(Pipe earlier, Pipe later);

}  // namespace ffmafix::isa

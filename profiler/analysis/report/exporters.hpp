#pragma once

#include <cstdio>
#include <span>

#include "tidemark/recording/history.hpp"

// Each writes as it goes through the events, and throws if it cannot.
namespace tidemark::command {

/// The Trace Event format's JSON, which Perfetto and Chrome open.
void write_perfetto(const recording::History& history, std::FILE* out);

/// The allocations and frees of these heaps, as the one trace that `tidemark replay` reads.
void write_csv(const recording::History& history, std::span<const recording::HeapId> heaps, std::FILE* out);

}  // namespace tidemark::command

#pragma once

#include <cstdio>
#include <span>

#include "tidemark/recording/history.hpp"

// Each goes through the events once, and throws or leaves an error on the stream if it cannot write.
namespace tidemark::command {

/// The Trace Event format's JSON, which Perfetto and Chrome open.
void write_perfetto(const recording::History& history, std::FILE* out);

/// The allocations and frees of these heaps, as the one trace that `tidemark replay` reads.
void write_csv(const recording::History& history, std::span<const recording::HeapId> heaps, std::FILE* out);

/// The device memory of all heaps, as the pickle of a PyTorch memory snapshot. It holds the trace in memory meanwhile.
void write_snapshot(const recording::History& history, std::FILE* out);

}  // namespace tidemark::command

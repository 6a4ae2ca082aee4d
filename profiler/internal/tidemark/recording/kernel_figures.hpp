#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tidemark/call_stats.hpp"
#include "tidemark/recording/heap_model.hpp"

// What kernels, copies and memsets have cost, from the readings of the metrics. Part of tidemark::reading.
// Texts are still the program's own: pass them through `printable` before showing them.
namespace tidemark::recording {

enum class Tracing : std::uint8_t { off, on, unavailable };

const char* to_string(Tracing state) noexcept;
/// Nothing if it has never been switched.
std::optional<Tracing> kernel_tracing(const HeapModel& model);

struct KernelCost {
  std::string device;
  std::string name;    ///< of an owner, its op's, which may be empty
  std::string kind;    ///< "kernel", "copy" or "memset"; empty for an owner
  std::string scopes;  ///< an owner's
  std::uint64_t runs = 0;
  CallStats::Seconds total{};
  std::optional<CallStats::Seconds> longest;
  std::optional<std::uint64_t> bytes;

  CallStats::Seconds mean() const { return total / static_cast<double>(runs); }
};

struct KernelFigures {
  std::optional<Tracing> tracing;
  std::uint64_t dropped = 0;     ///< records for which there was no room
  std::uint64_t unfinished = 0;  ///< work that had no times, as when tracing stopped before it did
  CallStats::Seconds paused{};   ///< how long tracing gave way to the program's own profiler
  std::uint64_t runs = 0;
  CallStats::Seconds total{};  ///< work that overlaps counts twice
  // Both have all of the work, the most time first, and only rows that have run.
  std::vector<KernelCost> by_name;
  std::vector<KernelCost> by_owner;
};

KernelFigures kernel_figures(const HeapModel& model);
/// "3 records dropped and 1 run unfinished"; empty if nothing was lost.
std::string describe_losses(const KernelFigures& figures);

}  // namespace tidemark::recording

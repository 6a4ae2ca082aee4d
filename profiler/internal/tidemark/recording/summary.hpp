#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "tidemark/recording/devices.hpp"
#include "tidemark/recording/figures.hpp"
#include "tidemark/recording/kernel_figures.hpp"
#include "tidemark/recording/locality.hpp"
#include "tidemark/recording/owners.hpp"
#include "tidemark/recording/source.hpp"

// Part of tidemark::reading. Texts are still the program's own: pass them through `printable` before showing them.
namespace tidemark::recording {

/// The figures of a recording at its end, or of a running program now. Findings are detected from these alone.
struct Summary {
  /// An owner with blocks that are still live in one heap.
  struct Leftover {
    HeapId heap{};
    std::string heap_name;
    Owner owner;
  };

  /// `latest` is the history's latest model. It takes time in proportion to the live blocks, not to the events.
  Summary(const History& history, std::shared_ptr<const HeapModel> latest, Source::Status source_status);

  bool is_running() const noexcept { return status.state != Source::State::finished; }
  /// Whether the recording includes the program's exit. Only then can a live block be a leak.
  bool reaches_end() const noexcept { return end->ended() && !status.truncated; }
  CallStats::Seconds duration() const noexcept { return extent.end - extent.begin; }

  Source::Status status;
  std::shared_ptr<const HeapModel> end;  ///< never null
  Interval extent;
  std::uint64_t events = 0;
  std::uint64_t unmatched_events = 0;
  std::uint64_t ooms = 0;
  std::uint64_t spilled_bytes = 0;
  bool ledger_stopped = false;  ///< as in ProcessFigures

  // Summed over the heaps of device memory.
  std::uint64_t allocations = 0;
  std::uint64_t frees = 0;
  std::uint64_t leaked_bytes = 0;
  /// In pinned memory and the other kinds.
  std::uint64_t leaked_host_bytes = 0;
  /// Of every kind.
  std::uint64_t held_bytes = 0;

  // In heaps of every kind, the most bytes first.
  std::vector<Leftover> leaks;  ///< the leaks if it `reaches_end`, and otherwise all that is live
  std::vector<Leftover> held;   ///< what had stopped growing in a heap that is `held_at_exit`

  std::vector<DeviceMemory> devices;
  std::vector<HeapFigures> heaps;  ///< those that have ever had a block or any memory
  std::vector<LibraryFigures> libraries;
  std::vector<CopyFigures> copies;
  std::vector<PageableCopies> pageable_copies;
  std::vector<LocalityChecks> pointer_checks;
  std::vector<BounceTotals> bounces;
  std::vector<CacheFigures> caches;
  std::vector<CallFigures> calls;
  KernelFigures kernels;

 private:
  void add_leftovers(HeapId heap, bool is_on_device, Time end_of_work);
};

/// It may be more than the OOM events that the model keeps.
std::uint64_t oom_count(const HeapModel& model);

}  // namespace tidemark::recording

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tidemark/recording/devices.hpp"
#include "tidemark/recording/figures.hpp"
#include "tidemark/recording/kernel_figures.hpp"
#include "tidemark/recording/leaks.hpp"
#include "tidemark/recording/locality.hpp"
#include "tidemark/recording/ooms.hpp"
#include "tidemark/recording/overflow.hpp"
#include "tidemark/recording/owners.hpp"
#include "tidemark/recording/source.hpp"

// Part of tidemark::reading. Texts are still the program's own: pass them through `printable` before showing them.
namespace tidemark::recording {

/// The figures of a recording at its end, or of a running program now. Findings are detected from these alone.
struct Summary {
  /// An owner that has leaked in one heap, or has blocks that are still live there.
  struct Leftover {
    HeapId heap{};
    std::string heap_name;
    Owner owner;
    /// If it is a leak because it kept growing. The owner then has the bytes that it added, which may have been freed
    /// before the end.
    std::optional<SteadyGrowth> growth;
    bool is_never_freed = false;  ///< whether it is a leak for being live at the end of a heap that should be empty
  };

  /// `latest` is the history's latest model. It takes time in proportion to the live blocks and call paths, not to the
  /// events.
  Summary(const History& history, std::shared_ptr<const HeapModel> latest, Source::Status source_status);

  bool is_running() const noexcept { return status.state != Source::State::finished; }
  /// Whether the recording includes the program's exit. Only then is a leak certain.
  bool reaches_end() const noexcept { return end->ended() && !status.truncated; }
  CallStats::Seconds duration() const noexcept { return extent.end - extent.begin; }

  Source::Status status;
  std::shared_ptr<const HeapModel> end;  ///< never null
  Interval extent;
  std::uint64_t events = 0;
  std::uint64_t unmatched_events = 0;
  std::uint64_t ooms = 0;
  std::uint64_t spilled_bytes = 0;
  std::uint64_t moved_to_host = 0;    ///< as in ProcessFigures, so it includes moves that were not recorded
  std::uint64_t parameter_bytes = 0;  ///< at their peak
  bool ledger_stopped = false;        ///< as in ProcessFigures

  // Summed over the heaps of device memory.
  std::uint64_t allocations = 0;
  std::uint64_t frees = 0;
  std::uint64_t leaked_bytes = 0;
  /// In pinned memory and the other kinds.
  std::uint64_t leaked_host_bytes = 0;
  /// Of every kind.
  std::uint64_t held_bytes = 0;

  // In heaps of every kind, the most bytes first.
  std::vector<Leftover> leaks;    ///< the leaks if it `reaches_end`, and otherwise all that is live
  std::vector<Leftover> held;     ///< what else is live at the end in a heap that is `held_at_exit`
  std::vector<Leftover> growing;  ///< what would be a leak if the program ended now; none if it `reaches_end`
  std::vector<Leftover> unclear;  ///< steady growth with a doubt
  /// What frameworks have reserved whose caches were not watched. A leak inside it would not show.
  std::uint64_t unwatched_bytes = 0;

  std::vector<OomSite> oom_sites;
  std::vector<Overflow> overflows;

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
  /// Whether any of its blocks may have been freed unseen.
  bool is_unknown(HeapId heap) const;
  void add_growth(const History& history);
  /// What is live at a site that has leaked by growing is in that leak already, up to the leak's size.
  void subtract_leaks(std::vector<Owner>& live, const HeapFigures& figures);
  void add_leftovers(const HeapFigures& figures, const HostCopies& host_copies);
};

/// It may be more than the OOM events that the model keeps.
std::uint64_t oom_count(const HeapModel& model);

}  // namespace tidemark::recording

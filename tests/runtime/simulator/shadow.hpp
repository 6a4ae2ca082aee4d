#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "runtime/simulator/interval_map.hpp"
#include "runtime/simulator/scheduler.hpp"

namespace tidemark::test {

enum class Access { read, write };

/// An access by queued work.
struct Use {
  const char* what = nullptr;  ///< "a kernel", "a copy" or "a fill"
  Access access{};
  StepId step_id;

  bool operator==(const Use&) const = default;
};

/// For each physical byte, the last write and each stream's last read since. Earlier uses need no keeping: they are
/// ordered before these, or were reported.
class Shadow {
 public:
  explicit Shadow(const Scheduler& scheduler) : scheduler_{scheduler} {}

  /// Notes the newest step's use. Returns an earlier one that races with it, if any does.
  std::optional<Use> add(Interval bytes, const Use& use);
  /// A use that would race with an access by the host now, if any would.
  std::optional<Use> race_with_host(Interval bytes, Access access) const;

 private:
  using Uses = std::vector<Use>;

  void sweep();

  const Scheduler& scheduler_;
  IntervalMap<Uses> uses_;
  std::size_t stretches_after_sweep_ = 1;
};

}  // namespace tidemark::test

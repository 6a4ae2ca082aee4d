#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include <tsl/robin_map.h>

#include "base/hash.hpp"
#include "cupti/kernels/records.hpp"

namespace tidemark::kernels {

/// Names each run and joins it to its launch. One thread uses it at a time, and its memory is bounded.
class LaunchCorrelator {
 public:
  /// Further kernels are all called "(other kernels)".
  static constexpr std::size_t max_symbols = 16'384;
  /// The latest are remembered, used or not: nothing says that a run was the last of its graph.
  static constexpr std::size_t max_launches = 65'536;

  /// Tells the user, the first time, that there was no room to remember a launch.
  static void report_lost_launch();

  /// Before any of its runs.
  void note(Correlation correlation, const Launch& launch);

  /// Nothing if it was not timed.
  std::optional<Work> correlate(const ActivityRecord& run);

 private:
  Label name_of(const ActivityRecord& run);
  Label device_of(std::uint32_t ordinal);

  tsl::robin_map<Correlation, Launch, events::WordHash> launches_;
  std::deque<Correlation> launch_order_;
  std::map<std::string, Label, std::less<>> names_;
  std::map<std::uint32_t, Label> devices_;
};

}  // namespace tidemark::kernels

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

/// Matches each activity record to the call that launched it, by CUPTI's correlation id, and gives it a readable name.
/// One thread uses it at a time, and its memory is bounded.
class LaunchCorrelator {
 public:
  /// Further kernels are all called "(other kernels)".
  static constexpr std::size_t max_symbols = 16'384;
  /// The latest launches are kept even after a match: a graph's launch has many records, and nothing marks the last.
  static constexpr std::size_t max_launches = 65'536;

  /// Tells the user, the first time, that there was no room to remember a launch.
  static void report_lost_launch();

  /// Remembers a launch. Call it before `correlate` gets any of that launch's records.
  void note(Correlation correlation, const Launch& launch);

  /// Nothing if the record has no timestamps.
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

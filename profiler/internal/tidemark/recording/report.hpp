#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tidemark/recording/finding.hpp"
#include "tidemark/recording/peaks.hpp"
#include "tidemark/recording/stacks.hpp"
#include "tidemark/recording/summary.hpp"

// Part of tidemark::reading. Texts are still the program's own: pass them through `printable` before showing them.
namespace tidemark::recording {

/// All that the tools say of a recording or a running program. The text report, the JSON, `check`, `diff`, `top`, the
/// launcher's summary and the viewer's overview each lay out one of these. It does not refer to the history.
struct Report : Summary {
  /// Reads all of a file, or a running program's present state. It blocks and throws as a Source does.
  static Report read(std::string_view target, std::size_t max_bytes = History::default_max_bytes);
  /// The same, for a caller that needs the history too.
  static Report read(const Source& source);

  /// For a display that refreshes. It has the same findings as `read` gives, but no `name`, and no `peaks` because
  /// finding those may take a pass over every event.
  Report(const History& history, std::shared_ptr<const HeapModel> latest, Source::Status source_status);

  /// Of the fullest device.
  std::uint64_t peak_live_bytes() const noexcept { return peaks.empty() ? 0 : peaks.front().bytes; }
  /// Empty if none was recorded. It reads debug information, which is slow the first time.
  std::vector<Frame> stack_of(OriginId origin) const;

  std::vector<Finding> findings;  ///< in order of rank
  std::string name;               ///< the target, as the user gave it
  std::vector<OwnedPeak> peaks;   ///< one for each device, the highest first

 private:
  std::unique_ptr<StackResolver> resolver_ = std::make_unique<StackResolver>();
};

}  // namespace tidemark::recording

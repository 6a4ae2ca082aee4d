#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <source_location>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "tidemark/buffer_info.hpp"
#include "tidemark/events/buffer_reporter.hpp"
#include "tidemark/limit_notice.hpp"
#include "tidemark/memory_stats.hpp"

namespace tidemark::detail {

enum class Direction : std::uint8_t { upload, download, peer };

/// Why a buffer was copied.
enum class Reason : std::uint8_t {
  demand,
  refetch,  ///< on demand, after it had been spilled
  prefetch,
  relocate,
  spill,
};

/// The kind of allocation that a spill made room for.
enum class SpillCause : std::uint8_t { buffer, raw };

const char* name_of(Reason reason);
const char* name_of(SpillCause cause);

/// Counts one runtime's copies, spills and bounces, and its buffers by status. Thread-safe; its lock is taken last of
/// all.
class BufferCounters {
 public:
  void count_copy(Direction direction, Reason reason, std::size_t bytes);
  void count_spill(SpillCause cause, bool dirty, std::size_t bytes);
  void count_bounce(Label label, std::source_location where, std::size_t bytes, const events::BufferReporter& reporter);
  /// Counts a change of status. A new buffer has no `before`, and a destroyed one no `after`.
  void count_status(std::optional<BufferStatus> before, std::optional<BufferStatus> after);

  BufferStats stats() const;
  std::vector<Sample> samples() const;
  void report_bounces(const events::BufferReporter& reporter) const;

 private:
  struct Total {
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
  };

  std::array<std::atomic<std::uint64_t>, 6> by_status_{};

  mutable std::mutex mutex_;
  std::map<std::pair<Direction, Reason>, Total> copies_;
  std::map<std::pair<SpillCause, bool>, Total> spills_;
  std::map<std::tuple<std::string_view, std::uint32_t, std::string_view>, Bounce> bounces_;  // by file, line and label
  std::uint64_t bounce_count_ = 0;
  LimitNotice bounces_full_;
};

}  // namespace tidemark::detail

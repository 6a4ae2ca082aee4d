#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <vector>

namespace tidemark::replay {

enum class Action : std::uint8_t {
  allocate,
  free,
  free_elsewhere,  ///< freed on another stream than it was allocated on, so that stream used it too
};

/// One allocate or free row. Blocks and streams have dense numbers, so that replaying needs no lookup.
struct Event {
  std::size_t bytes = 0;
  std::uint32_t slot = 0;    ///< where to keep the block while it lives; later blocks reuse it
  std::uint16_t stream = 0;  ///< in order of first appearance
  Action action{};

  bool operator==(const Event&) const = default;
};

/// An `allocate failure` row: a request that the logged allocator refused.
struct RefusedRequest {
  std::size_t bytes = 0;
  std::optional<std::uint16_t> stream;  ///< nothing if no event before it used that stream
  std::uint32_t line = 0;
  std::size_t events_before = 0;
  std::size_t live_bytes = 0;  ///< at that moment, as requested
};

/// A checked allocation log: every free follows its allocation. Some blocks may be live at the end.
struct Trace {
  static constexpr std::size_t max_streams = 4096;

  std::vector<Event> events;         ///< empty only if there are refused requests
  std::vector<std::uint32_t> lines;  ///< where each event is in the file
  std::vector<RefusedRequest> refused;
  std::size_t slots = 0;
  std::size_t streams = 0;
  std::size_t peak_live_bytes = 0;  ///< as requested
};

struct ReadOptions {
  /// Blank lines count too, so that this bounds the time spent as well as the number of events.
  std::uint32_t max_lines = 100'000'000;
  /// Called now and then with the number of lines read so far.
  std::function<void(std::uint32_t)> on_progress;
};

/// Reads an RMM allocation log, plain or zstd-compressed; docs/internals/formats.md has the format. Takes time in
/// proportion to the text and memory in proportion to the events. Throws InvalidInput as "FILE:LINE: cause".
Trace read_trace(const std::filesystem::path& path, const ReadOptions& options = {});

}  // namespace tidemark::replay

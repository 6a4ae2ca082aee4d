#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "tidemark/device.hpp"
#include "tidemark/memory_stats.hpp"
#include "tidemark/options.hpp"

namespace tidemark::detail {

/// Far beyond any machine, and low enough that no arithmetic on sizes overflows.
inline constexpr std::size_t largest_limit = std::size_t{1} << 46;

/// The rules of one pool.
struct Policy {
  MemoryKind kind = MemoryKind::device;
  Backing backing = Backing::segments;
  std::size_t limit = 0;             ///< the most that may be resident now
  std::size_t reserved_outside = 0;  ///< the rest of the user's limit, which a framework's own memory takes up
  std::size_t promised = 0;          ///< what requests must leave of the limit, for a wake that is under way
  std::size_t overflow = 0;          ///< how much more it may keep on the host
  std::optional<std::size_t> max_cached;
  bool cross_stream_waits = true;
  bool debug = false;
  bool held_at_exit = false;
  std::size_t red_zone = 0;  ///< bytes after each block that nobody may touch

  /// Whether a stream may reuse a block while its own earlier work on it is still queued. The host does not take part
  /// in stream order, so that is wrong for memory it can touch. Debug mode also delays all reuse.
  bool stream_ordered() const { return kind == MemoryKind::device && !debug; }
};

/// Fills in what `options` leaves unset from the environment and the defaults. Throws InvalidInput, naming the option.
Policy resolve_policy(const RuntimeOptions& options, const DeviceInfo& device, MemoryKind kind);

/// Throws InvalidInput unless `text` is an enumerator's name.
Backing parse_backing(std::string_view text);

}  // namespace tidemark::detail

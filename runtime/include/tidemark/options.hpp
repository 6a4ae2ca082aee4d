#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tidemark/api.hpp"

namespace tidemark {

/// A number of bytes, or a share of a whole that is known later.
class TIDEMARK_API Limit {
 public:
  constexpr Limit(std::size_t bytes) : bytes_{bytes} {}
  /// Or 0.8 would become 0 bytes. Write Limit::share(0.8).
  Limit(std::floating_point auto) = delete;
  /// Throws InvalidInput unless 0 < `fraction` <= 1.
  static Limit share(double fraction);
  /// Reads a size, as parse_size does, or a percentage such as "80%". Throws InvalidInput for anything else.
  static Limit parse(std::string_view text);

  std::size_t of(std::size_t whole) const noexcept;
  bool operator==(const Limit&) const = default;

 private:
  std::size_t bytes_;
  double share_ = 0;
};

/// Where device memory comes from.
enum class Backing : std::uint8_t {
  pages,     ///< reserved addresses, with physical pages that move to where they are needed
  segments,  ///< cudaMalloc, whose memory legacy IPC accepts; fragmentation can then cause an OOM
};

/// An option left unset is read from the variable named beside it, and failing that takes its default.
struct RuntimeOptions {
  /// "cuda:N" or "host:N". By default current_device(), which reads TIDEMARK_DEVICE.
  std::optional<std::string> device;
  /// The most device memory to reserve; a share is of the device. By default all of it. TIDEMARK_LIMIT
  std::optional<Limit> limit;
  /// The same for each of the other kinds of memory; a share is of the machine's RAM. By default half.
  /// TIDEMARK_HOST_LIMIT
  std::optional<Limit> host_limit;
  /// Each pool gives idle memory beyond this back to the driver. By default none is given back. TIDEMARK_MAX_CACHED
  std::optional<std::size_t> max_cached;
  /// Who waits for memory that is still in use, when the limit has no other room: the requesting stream if this is on,
  /// and otherwise the host. On by default. TIDEMARK_CROSS_STREAM_WAITS
  std::optional<bool> cross_stream_waits;
  /// By default pages, on devices that have virtual memory. TIDEMARK_BACKING
  std::optional<Backing> backing;
  /// Whether compute-sanitizer can see an overrun or a use after free: blocks get red zones, freed ones are kept from
  /// reuse for a while, and the backing is segments. Off by default. TIDEMARK_DEBUG
  std::optional<bool> debug;
  /// Says that the program leaves memory live when it exits, as Python does. Reports then count a leak only where
  /// blocks kept accumulating. It has no variable.
  bool held_at_exit = false;
  /// How much device memory may lie in host pages, at unchanged addresses, where there would have been an OOM. It
  /// needs the pages backing. By default none. TIDEMARK_OVERFLOW
  std::optional<std::size_t> overflow;

  bool operator==(const RuntimeOptions&) const = default;
};

}  // namespace tidemark

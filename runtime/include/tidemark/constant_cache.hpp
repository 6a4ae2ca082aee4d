#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <ranges>
#include <span>
#include <vector>

#include "tidemark/api.hpp"
#include "tidemark/runtime.hpp"
#include "tidemark/runtime_ref.hpp"

namespace tidemark {

struct ConstantStats {
  std::uint64_t hits = 0;
  std::uint64_t misses = 0;
  std::size_t entries = 0;
  std::size_t bytes = 0;  ///< of device memory: each entry's size, rounded up to a block
};

/// Small constants on one runtime's device, each uploaded once and then found by its type and contents.
///
/// Any thread may use it, and it may outlive the runtime. It forgets the least recently used entries to stay within its
/// bound, and all of them before the runtime spills a buffer. Forgetting is always safe: an entry is a frozen buffer,
/// whose memory stays for as long as a handle or queued work needs it.
class TIDEMARK_API ConstantCache {
 public:
  /// The name is what the metrics call it, and the label of its entries.
  explicit ConstantCache(const RuntimeRef& runtime, std::size_t max_bytes = 16_MiB, Label name = "constants");
  ConstantCache(const ConstantCache&) = delete;
  ConstantCache& operator=(const ConstantCache&) = delete;
  ~ConstantCache();

  /// A constant with these elements, compared bit for bit, that any stream may read. It is never in a workspace. One
  /// that is larger than the bound is made afresh each time. Threads that miss at once get the same entry.
  ///
  /// Throws InvalidInput if the stream is another runtime's, or the bytes are not a whole number of elements.
  AnyBuffer get(ElementType type, std::span<const std::byte> contents, const Stream& stream);
  template <std::ranges::contiguous_range Values, Element T = std::ranges::range_value_t<Values>>
  Buffer<T> get(const Values& values, const Stream& stream) {
    return get(element_type_of<T>, std::as_bytes(std::span{values}), stream).template as<T>();
  }

  /// The same for contents that cost more to work out than a key does. `make` runs only on a miss, and must not use the
  /// cache. A key would be mistaken for contents with the same bytes, so a cache is used in one way or the other.
  AnyBuffer get(ElementType type, std::span<const std::byte> key, const std::function<std::vector<std::byte>()>& make,
                const Stream& stream);

  /// Forgets every entry, without waiting for the device. Hits and misses go on counting.
  void purge();
  ConstantStats stats() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tidemark

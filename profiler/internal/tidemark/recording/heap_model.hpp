#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tidemark/api.hpp"
#include "tidemark/memory_stats.hpp"
#include "tidemark/recording/event.hpp"

namespace tidemark::recording {

// What one model holds at most. Texts, scopes, stacks, frames, origins, mappings, locality findings, bounces and moves
// are each limited by `max_entries`.
inline constexpr std::size_t max_entries = std::size_t{1} << 20;
inline constexpr std::size_t max_definition_bytes = std::size_t{256} << 20;
inline constexpr std::size_t max_modules = 4096;
inline constexpr std::size_t max_heaps = 4096;
inline constexpr std::size_t max_series = std::size_t{1} << 18;
inline constexpr std::size_t max_blocks = std::size_t{1} << 24;
inline constexpr std::size_t max_buffers = std::size_t{1} << 22;
/// For the texts of one holder together, so that a whole search fits a chunk.
inline constexpr std::size_t max_holder_bytes = 8192;
/// For each heap. The bytes of all of them together fit a signed 64-bit number.
inline constexpr std::uint64_t max_heap_bytes = std::uint64_t{1} << 50;

/// A block that is live, or freed and pending.
using Block = Held;

/// What a heap keeps off its device, as in ResidencyStats.
struct OffDevice {
  /// The part of the heap's reserved bytes that the device holds.
  std::uint64_t resident(const Ledger& bytes) const noexcept {
    return bytes.reserved - std::min(bytes.reserved, overflowed + asleep);
  }

  std::uint64_t overflowed = 0;
  std::uint64_t asleep = 0;
  std::uint64_t offloaded = 0;  ///< unlike the others, it is not part of what is reserved

  bool operator==(const OffDevice&) const = default;
};

struct HeapFigures {
  /// Whether any live block has a category besides `other`.
  bool has_categories() const noexcept { return by_category.front() != bytes.requested; }

  Heap heap;
  Ledger bytes;  ///< `reserved` is what is mapped, or what the blocks take if that is more
  std::uint64_t live_blocks = 0;
  // Since the allocator began, even if the stream began later.
  std::uint64_t allocations = 0;
  std::uint64_t frees = 0;
  std::uint64_t unmatched = 0;  ///< frees of no live block, and allocations at the address of one
  std::uint64_t peak_requested = 0;
  std::uint64_t peak_reserved = 0;
  CategoryBytes by_category{};  ///< they add up to `bytes.requested`
  OffDevice off_device;
  std::uint64_t peak_overflow = 0;  ///< of overflowed and offloaded bytes together, while they were being recorded
};

/// Counts of the heaps that share one heap's device and kind of memory, itself included.
struct SiblingHeaps {
  std::uint32_t all = 0;
  std::uint32_t alike = 0;   ///< those that are the driver's, or one framework's, or neither, as it is
  std::uint32_t number = 0;  ///< its own among those alike, from 1
};

struct BufferRecord {
  struct Use {
    Time time{};
    OriginId origin{};
  };
  struct Uses {
    std::optional<Use> read;
    std::optional<Use> write;
  };

  BufferChanged state;
  Uses last_on_host;
  Uses last_on_device;
};

struct OomEvent {
  Time time{};
  Refused what;
};

/// The state that the events so far have led to. It is the one model: the recorder keeps it to write checkpoints, and
/// the tools to show any moment. Its const functions may run at once.
class TIDEMARK_API HeapModel {
 public:
  /// The live block that an event has ended, by freeing it, by taking its address or by reassigning it.
  /// With none, `bytes` is 0.
  struct Released {
    OriginId origin{};
    std::uint64_t bytes = 0;
    Time born{};
  };

  HeapModel();
  HeapModel(const HeapModel& other);
  HeapModel& operator=(const HeapModel&) = delete;
  ~HeapModel();

  /// Throws InvalidInput, and changes nothing, for an id that was never defined or a stated limit that is passed.
  /// An unmatched free is only counted. An id's first definition stands, but a Heap may be given another limit.
  /// What the functions below have returned by reference is valid only until this is next called.
  Released apply(const Event& event);
  /// Events that bring a new model to this state. They all have its time.
  void describe(const std::function<void(const Event&)>& visit) const;

  /// About how much host memory it takes, and so does a copy.
  std::size_t memory_bytes() const noexcept;

  Time time() const noexcept;
  bool ended() const noexcept;
  std::uint64_t dropped() const noexcept;
  const Process& process() const noexcept;
  /// How many steps have ended. 0 for a program in which none was found.
  std::uint64_t steps() const noexcept;
  /// Nothing unless the program has said that it is exiting.
  std::optional<Time> exit_began() const noexcept;

  // For an id that is 0 or not yet defined, these give an empty one.
  std::string_view text(TextId id) const noexcept;
  const ScopeName& scope(ScopeId id) const noexcept;
  const Stack& stack(StackId id) const noexcept;
  const CallFrame& frame(FrameId id) const noexcept;
  const Origin& origin(OriginId id) const noexcept;
  /// In order of address.
  std::span<const Module> modules() const noexcept;

  /// In order of id. One whose allocator has gone stays, with whatever was never freed.
  std::span<const HeapFigures> heaps() const noexcept;
  /// Throws InvalidInput unless the heap is defined.
  SiblingHeaps siblings(HeapId heap) const;
  /// In no order.
  void for_each_block(HeapId heap, const std::function<void(const Block&)>& visit) const;
  /// Nothing unless one starts there.
  std::optional<Block> find_block(HeapId heap, std::uint64_t address) const noexcept;
  /// In order of address, with neighbours joined.
  std::vector<Mapped> mappings(HeapId heap) const;
  /// The mapped addresses whose contents are on the host, and then those asleep, each as `mappings` has them.
  std::vector<Relocated> relocations(HeapId heap) const;

  /// In no order.
  void for_each_buffer(const std::function<void(const BufferRecord&)>& visit) const;
  /// Summed by origin and verdict, and by origin.
  std::vector<LocalityChecked> locality() const;
  std::vector<Bounced> bounces() const;
  /// Summed by heap, kind, owner and cause.
  std::vector<Moved> moves() const;
  /// The first and the latest few, in order of time.
  std::span<const OomEvent> oom_events() const noexcept;
  /// From the latest search on that kind of occasion, the most bytes first.
  std::span<const Holder> holders(HoldersFound::Occasion occasion) const noexcept;

  /// In order of id.
  std::span<const Series> series() const noexcept;
  /// Nothing if it has had no reading, or the last was not finite.
  std::optional<double> value(SeriesId id) const noexcept;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tidemark::recording

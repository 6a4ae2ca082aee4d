#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "tidemark/api.hpp"
#include "tidemark/events.hpp"
#include "tidemark/memory_stats.hpp"

namespace tidemark::events {

class Source;

struct HeapInfo {
  Label device;  ///< "cuda:0" or "host:0"
  MemoryKind kind{};
  std::size_t limit = 0;  ///< 0 if it has none
  /// Whether its blocks are what libraries have taken from the driver, each labelled with its library.
  bool from_driver = false;
  /// Whether its users leave blocks live when the process exits. Reports then call only those that kept coming a leak.
  bool held_at_exit = false;

  // For a framework's own cache, which is watched from outside and whose memory the driver's heap leaves out.
  Label framework;          ///< "PyTorch"
  Label library;            ///< the library that takes its memory from the driver
  bool is_sampled = false;  ///< whether its blocks only stand for changes in a total that is read now and then
};

/// Addresses with memory behind them.
struct Mapping {
  const void* address = nullptr;
  std::size_t bytes = 0;
};

struct Block {
  const void* address = nullptr;
  std::size_t bytes = 0;  ///< as asked for
  std::size_t padding = 0;
  Origin origin;
};

/// One block's part in a move between the device and the host.
struct Move {
  /// The values are stored in recordings.
  enum class Kind : std::uint8_t {
    overflow,    ///< to host pages, at the same addresses
    bring_back,  ///< from host pages
    offload,     ///< copied to the host by a framework, which then frees the block
    prefetch,    ///< from such a copy
    sleep,
    wake,
    stall,  ///< time that offloading cost, which is known only later, and so comes with no bytes
  };

  Kind kind{};
  Origin owner;  ///< of the block
  /// Of the request that found no room, if there was one.
  Origin cause{.label = {}, .stream = {}, .where = {}, .scope = {}};
  std::size_t bytes = 0;
  std::chrono::nanoseconds stalled{};  ///< the block's share of the time for which the program was held up
};

// The labels of the pinned blocks that hold what has left the device. Reports do not call those blocks leaks.
inline constexpr const char* asleep_label = "asleep";
inline constexpr const char* offloaded_label = "offloaded activations";

/// A place in the order of all events.
struct TIDEMARK_API Moment {
  static Moment now() noexcept;

  std::uint64_t sequence;
  std::uint64_t ticks;
};

/// A whole heap.
struct HeapSnapshot {
  /// Take it while holding the locks under which the heap's events are reported.
  explicit HeapSnapshot(Moment taken) : moment{taken} {}

  Moment moment;
  std::uint64_t allocations = 0;
  std::uint64_t frees = 0;
  std::size_t peak_requested = 0;
  std::size_t peak_reserved = 0;
  std::vector<Mapping> mappings;
  // The parts of `mappings` whose contents are not on the device.
  std::vector<Mapping> on_host;
  std::vector<Mapping> asleep;
  std::size_t offloaded = 0;  ///< as in ResidencyStats
  std::vector<Block> live;
  std::vector<Block> pending;
};

/// Puts one allocator's memory of one kind in recordings and the live view, for as long as this lives.
///
/// Report each change under the lock that guards it, so that a free comes before the next use of its address.
class TIDEMARK_API HeapReporter {
 public:
  /// The heap starts empty. `snapshot` is for those who start to watch later, or have missed events. It runs on the
  /// recorder's thread, from now until the destructor returns, so make the reporter its owner's last member.
  HeapReporter(const HeapInfo& info, std::function<HeapSnapshot()> snapshot);
  HeapReporter(const HeapReporter&) = delete;
  HeapReporter& operator=(const HeapReporter&) = delete;
  /// Blocks that are still live stay in the recording, as leaks. Hold no lock that a snapshot needs.
  ~HeapReporter();

  void mapped(const void* address, std::size_t bytes) const noexcept;
  void unmapped(const void* address, std::size_t bytes) const noexcept;

  /// The contents of these mapped addresses have moved. Addresses that are unmapped count as on the device again.
  void relocated(const void* address, std::size_t bytes, Residency to) const noexcept;
  /// Gives the new total of what a framework has copied to the host and freed, each time that it changes.
  void offloaded(std::size_t total) const noexcept;
  /// Says whose memory has moved, why, and at what cost. It changes nothing in the heap, and needs no lock.
  void moved(const Move& move) const noexcept;
  /// Replaces `HeapInfo::limit`, in later snapshots too.
  void limit_changed(std::size_t bytes) const noexcept;

  /// The block lies in mapped memory.
  void allocated(const Block& block) const noexcept;
  /// A block that is `pending` cannot be reused until it has settled.
  void freed(const void* address, bool pending = false) const noexcept;
  /// Makes free memory pending, as if it were a block that had just been freed.
  void withheld(const void* address, std::size_t bytes) const noexcept;
  void settled(const void* address) const noexcept;

  /// Reports a request that there is no room for. It waits as `flush` does, with the same rule about locks.
  void refused(std::size_t bytes, const Origin& origin, std::string_view explanation) const noexcept;

 private:
  std::uint32_t id_;
  std::unique_ptr<Source> source_;
};

}  // namespace tidemark::events

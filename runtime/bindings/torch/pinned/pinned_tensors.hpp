#pragma once

#include <cstddef>
#include <deque>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "tidemark/fork.hpp"
#include "tidemark/framework_pool.hpp"
#include "tidemark/runtime.hpp"

#include "bindings/torch/pinned/pinned_stats.hpp"

namespace tidemark::pytorch {

/// A runtime's pinned pool, under the contract of PyTorch's host allocator: a freed block is reused at once, unless it
/// was used on streams, and then when the work that those had queued at the free is done.
///
/// The streams may be of any GPU, and may be destroyed straight after the free. So this class records their events
/// itself, and a block stays live in the pool until they are done. Thread-safe; only `empty_cache` waits for a device.
class PinnedTensors {
 public:
  /// The runtime, and the device of every stream, must outlive this.
  explicit PinnedTensors(Runtime& runtime);
  PinnedTensors(const PinnedTensors&) = delete;
  PinnedTensors& operator=(const PinnedTensors&) = delete;
  /// The streams must be done with all blocks.
  ~PinnedTensors();

  /// Whether this is a forked child of the process that made the object.
  bool is_inherited() const { return !birth_.is_current(); }

  /// Null for 0 bytes, in a forked child, and if the pool cannot serve the request: PyTorch's own allocator then does,
  /// or raises its own error.
  void* try_allocate(std::size_t bytes) noexcept;
  /// Does nothing in a forked child. After a failure of the device, the block is never reused.
  void free(void* block) noexcept;
  /// False unless `block` is the start of a live block of this object's.
  bool use_on(const void* block, Device& device, StreamHandle stream);

  /// Gives idle memory back to the driver.
  void empty_cache();

  PinnedStats stats();
  void reset_accumulated_stats();
  void reset_peak_stats();

 private:
  struct Use {
    Device* device;
    StreamHandle stream;
    std::optional<EventHandle> event;  ///< recorded at the free, or as soon after it as captures allow
  };

  struct Block {
    void* start;
    std::size_t bytes;
    std::vector<Use> uses;
  };

  struct Segment {
    const void* address;  ///< any within it
    std::size_t bytes;
  };

  std::unique_lock<std::mutex> lock_unless_forked();
  void* allocate(std::size_t bytes);

  // These need both locks.
  void note_growth(const void* block, PinnedStats::Duration time);
  void note_shrinking(PinnedStats::Duration time);

  // These need `mutex_`.
  void record(Use& use);
  bool is_done(Use& use);
  void release(const Block& block);
  void release_finished();
  EventHandle spare_event(Device& device);

  Runtime& runtime_;
  const detail::FrameworkPool pool_{runtime_};
  const BirthProcess birth_;
  const Stream idle_stream_;  // it never has work

  std::mutex growth_mutex_;  // comes first; held while the pool grows or shrinks, which a copy need not wait for
  std::size_t reserved_ = pool_.pinned_reserved();
  std::vector<Segment> segments_;

  std::mutex mutex_;
  std::unordered_map<const void*, Block> live_;
  std::deque<Block> pending_;  // freed ones with unfinished uses, oldest first
  std::unordered_multimap<Device*, EventHandle> spare_events_;
  PinnedStats stats_;
};

}  // namespace tidemark::pytorch

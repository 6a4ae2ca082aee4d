#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <source_location>
#include <thread>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "tidemark/fork.hpp"
#include "tidemark/framework_pool.hpp"
#include "tidemark/runtime.hpp"

#include "bindings/torch/private_pools.hpp"

namespace tidemark::pytorch {

struct TorchStream {
  StreamHandle handle{};
  /// Whether it is known to be one of PyTorch's own, which are never destroyed. An external one may go at any time.
  bool lasting = false;
};

/// What a request says besides its size and its stream.
struct TensorOptions {
  Label label;
  std::size_t granularity = AllocationOptions{}.granularity;
};

/// The granularity that rounds `bytes` up as PyTorch's setting roundup_power2_divisions does: to one of `divisions`
/// equal steps between two powers of two. `divisions` is 0 or a power of two, and below 2 it changes nothing.
constexpr std::size_t granularity_for(std::size_t bytes, std::size_t divisions) {
  constexpr std::size_t finest = TensorOptions{}.granularity;
  if (divisions < 2) [[likely]] {
    return finest;
  }
  return std::clamp(std::bit_floor(bytes) / divisions, finest, AllocationOptions::largest_granularity);
}

/// What PyTorch expects of the allocator of one device, for the tensors that are in no private pool, on top of a
/// Runtime. It works on any Device. Thread-safe.
class TensorMemory {
 public:
  explicit TensorMemory(Runtime& runtime) : runtime_{runtime} {}

  Runtime& runtime() const { return runtime_; }
  const detail::FrameworkPool& pool() const { return pool_; }
  PrivatePools& private_pools() { return private_pools_; }
  /// Whether this is a forked child, in which the runtime refuses all but frees.
  bool is_inherited() const { return !birth_.is_current(); }

  /// Null for 0 bytes, and never otherwise.
  void* allocate(std::size_t bytes, TorchStream stream, TensorOptions options);
  /// The same, but null on a shortage, which is then not an OOM. On a lasting stream, it takes no lock but the pool's.
  void* try_allocate(std::size_t bytes, TorchStream stream, TensorOptions options) {
    const Stream* known = find_lasting(stream.handle);
    return known != nullptr ? pool_.try_allocate(bytes, *known, options_for(options))
                            : pool_.try_allocate(bytes, allocating_stream(stream), options_for(options));
  }
  void free(void* block) noexcept {
    if (late_uses_[slot_of(block)].load(std::memory_order_acquire) == 0 || follow_late_uses(block)) [[likely]] {
      runtime_.free_raw(block);
    }
  }

  /// Both ignore memory that is not ours, as PyTorch also asks about tensors that it has only wrapped.
  void record_stream(void* block, TorchStream stream);
  void record_peer_stream(void* block, Device& peer, StreamHandle stream);

  /// Returns how many bytes went back to the driver. As in PyTorch, pinned memory stays cached.
  std::size_t empty_cache();
  /// The largest request that may succeed.
  std::size_t room() const;

 private:
  /// What stands for one of PyTorch's streams in the runtime.
  struct Wrappers {
    Stream allocating;
    /// Only for a lasting stream. A block that is recorded on it waits for this stream alone, and not the whole
    /// context.
    std::optional<Stream> borrowed;
  };
  /// The thread tells apart the per-thread default streams, which all have one handle.
  using StreamKey = std::pair<StreamHandle, std::thread::id>;
  struct HashOfHandle {
    std::size_t operator()(const StreamKey& key) const noexcept { return std::hash<StreamHandle>{}(key.first); }
  };

  /// PyTorch has 129 streams of its own on a device, so a table of them stays sparse.
  static constexpr unsigned slot_bits = 10;
  static constexpr std::size_t slots = std::size_t{1} << slot_bits;

  static std::size_t slot_of(std::uintptr_t key) { return key * 0x9e37'79b9'7f4a'7c15 >> (64 - slot_bits); }
  static std::size_t slot_of(const void* block) { return slot_of(reinterpret_cast<std::uintptr_t>(block)); }
  static AllocationOptions options_for(TensorOptions options) {
    return {.label = options.label, .where = std::source_location{}, .granularity = options.granularity};
  }

  const Stream* find_lasting(StreamHandle handle) const {
    for (std::size_t slot = slot_of(static_cast<std::uintptr_t>(handle));; slot = (slot + 1) % slots) {
      const Stream* stream = lasting_[slot].stream.load(std::memory_order_acquire);
      if (stream == nullptr || lasting_[slot].handle == handle) return stream;
    }
  }
  Stream allocating_stream(TorchStream stream);
  /// False if the block must not be freed.
  bool follow_late_uses(void* block) noexcept;

  // These need the lock.
  void add_lasting(const Stream& stream);
  const Wrappers& wrappers_of(TorchStream stream);
  bool use_if_ours(void* block, const Stream& stream);
  void note_late_use(void* block);
  void wait_for_late_uses(void* block);

  Runtime& runtime_;
  const BirthProcess birth_;
  const Stream any_stream_ = runtime_.bare_stream(StreamHandle::process_default);
  const detail::FrameworkPool pool_{runtime_};
  PrivatePools private_pools_{runtime_.device(), pool_};

  // These two are read without the lock.
  struct LastingStream {
    std::atomic<const Stream*> stream{nullptr};  // in streams_
    StreamHandle handle{};
  };
  std::array<LastingStream, slots> lasting_;                   // by open addressing
  std::array<std::atomic<std::uint32_t>, slots> late_uses_{};  // how many blocks with each hash have one

  std::mutex mutex_;  // never held while allocating, which may wait for the device
  std::unordered_map<StreamKey, Wrappers, HashOfHandle> streams_;
  std::size_t side_streams_ = 0;
  std::size_t lasting_streams_ = 0;
  std::optional<Stream> follower_;  // stands in for other devices' streams, by waiting for them
  std::map<void*, std::set<std::pair<Device*, StreamHandle>>> peer_uses_;
  std::unordered_set<void*> used_on_default_;
};

}  // namespace tidemark::pytorch

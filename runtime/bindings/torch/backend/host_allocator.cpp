// PyTorch's allocator of pinned memory, which takes its blocks from Tidemark's pool. Its private pools for graphs, its
// history and a few small tensors stay PyTorch's.

#include <array>
#include <atomic>
#include <limits>
#include <memory>
#include <mutex>
#include <new>
#include <optional>
#include <string>
#include <utility>

#include "tidemark/c_handles.hpp"
#include "tidemark/devices.hpp"
#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

#include "bindings/torch/backend/backend.hpp"
#include "bindings/torch/pinned/host_abi.hpp"
#include "bindings/torch/pinned/pinned_tensors.hpp"

namespace tidemark::pytorch {
namespace {

abi::Allocator& find_host_allocator() {
  abi::Allocator* const allocator = find_symbol(host_abi::get_host_allocator)(abi::Device::cuda);
  if (allocator == nullptr) throw InvalidInput{"it has no allocator of pinned memory"};
  return *allocator;
}

/// The pool pins 2 MiB at the least, which is more than PyTorch's own cache takes for a few small tensors. Rounding to
/// powers of two would add up over many, so it gets no more than a few at a time.
class SmallTensors {
 public:
  static bool has_room_for(std::size_t bytes) { return bytes != 0 && bytes <= largest && live < most; }

  /// Counts a block of PyTorch's own cache until it is freed.
  static void adopt(abi::DataPtr& block) {
    ++live;
    native_deleter = block.deleter;
    block.deleter = [](void* context) {
      --live;
      native_deleter.load()(context);
    };
  }

 private:
  static constexpr std::size_t largest = 128_KiB;
  static constexpr int most = 16;

  static inline constinit std::atomic<int> live = 0;
  static inline constinit std::atomic<abi::Deleter> native_deleter = nullptr;
};

class HostAllocator {
 public:
  /// Throws InvalidInput if PyTorch lacks something. It changes nothing there.
  explicit HostAllocator(const LibTorch& torch)
      : base{find_host_allocator(), torch.layout, abi::slot_in(host_abi::table_size, torch.layout)}, torch_{torch} {}

  /// Null until the first request.
  PinnedTensors* tensors() const { return tensors_.load(std::memory_order_acquire); }

  /// Null if the request is for PyTorch's own cache.
  void* try_allocate(std::size_t bytes) {
    if (bytes == 0 || open_pools > 0 || keeps_history()) return nullptr;
    std::call_once(opened_, [this] { open_pool(); });
    return tensors() != nullptr ? tensors()->try_allocate(bytes) : nullptr;
  }

  bool use_on(const void* block, host_abi::Stream stream) {
    if (tensors() == nullptr || tensors()->is_inherited() || stream.device.type != abi::Device::cuda) return false;
    return tensors()->use_on(block, gpu(stream.device.index), torch_.describe(stream).handle);
  }

  const BaseClass base;
  std::atomic<int> open_pools = 0;  ///< PyTorch's private ones that may claim a request

 private:
  bool keeps_history() const {
    return base.has(host_abi::is_history_enabled) && base[host_abi::is_history_enabled](base.allocator);
  }

  /// Pinned memory serves every GPU. So, like PyTorch, this prefers one that has a context to making another.
  void open_pool() {
    const std::optional<abi::DeviceIndex> started = device_with_context_();
    try {
      tidemark_runtime* runtime = open_shared_runtime(started ? *started : torch_.current_device(), nullptr);
      if (runtime == nullptr) throw InvalidInput{tidemark_last_error()};
      tensors_.store(new PinnedTensors{from_c(runtime)}, std::memory_order_release);
    } catch (const Error& error) {
      diagnose(std::string{"pinned tensors are left to PyTorch: "} + error.what());
    }
  }

  Device& gpu(abi::DeviceIndex index) {
    const std::scoped_lock lock{gpus_mutex_};
    std::shared_ptr<Device>& device = gpus_.at(static_cast<std::size_t>(index));
    if (device == nullptr) device = open_device(name_of_gpu(index));
    return *device;
  }

  const LibTorch& torch_;
  const decltype(find_symbol(host_abi::device_with_context)) device_with_context_ =
      find_symbol(host_abi::device_with_context);

  std::once_flag opened_;
  std::atomic<PinnedTensors*> tensors_ = nullptr;
  std::mutex gpus_mutex_;
  std::array<std::shared_ptr<Device>, std::numeric_limits<abi::DeviceIndex>::max() + 1> gpus_;
};

/// Never destroyed, as tensors are freed until the very end of the process.
constinit HostAllocator* host = nullptr;

abi::DataPtr* allocate_pinned(abi::DataPtr* result, abi::Allocator* self, std::size_t bytes) {
  if (SmallTensors::has_room_for(bytes)) {
    host->base[host_abi::allocate](result, self, bytes);
    SmallTensors::adopt(*result);
    return result;
  }
  void* const block = host->try_allocate(bytes);
  if (block == nullptr) return host->base[host_abi::allocate](result, self, bytes);
  return new (result) abi::DataPtr{.data = block,
                                   .deleter = [](void* freed) { host->tensors()->free(freed); },
                                   .context = block,
                                   .device = {.type = abi::Device::cpu, .index = -1}};
}

/// The context is another's if the tensor was made from a pointer.
bool record_event(abi::Allocator* self, void* data, void* context, host_abi::Stream stream) {
  return host->use_on(context, stream) || host->use_on(data, stream) ||
         host->base[host_abi::record_event](self, data, context, stream);
}

template <class Stats>
Stats get_host_stats(abi::Allocator* self) {
  Stats stats = host->base[host_abi::get_stats<Stats>](self);
  if (PinnedTensors* tensors = host->tensors()) tensors->stats().add_to(stats);
  return stats;
}

template <const auto& method, void (PinnedTensors::*ours)()>
void call_on_both(Subclass& subclass) {
  subclass.override_with(method, [](abi::Allocator* self) {
    host->base[method](self);
    if (PinnedTensors* tensors = host->tensors()) (tensors->*ours)();
  });
}

template <const auto& method, int change, class... Filter>
void count_open_pools(Subclass& subclass) {
  subclass.override_with(method, [](abi::Allocator* self, abi::PoolId pool, Filter... filter) {
    host->base[method](self, pool, std::move(filter)...);
    host->open_pools += change;
  });
}

}  // namespace

Subclass subclass_host_allocator() {
  host = new HostAllocator{Backend::get().torch};
  Subclass subclass{host->base};
  subclass.override_with(host_abi::allocate, allocate_pinned);
  subclass.override_with(host_abi::record_event, record_event);
  if (host->base.layout.minor < host_abi::stats_since) {
    subclass.override_with(host_abi::get_stats<host_abi::EarlyStats>, get_host_stats<host_abi::EarlyStats>);
  } else {
    subclass.override_with(host_abi::get_stats<host_abi::Stats>, get_host_stats<host_abi::Stats>);
  }
  call_on_both<host_abi::empty_cache, &PinnedTensors::empty_cache>(subclass);
  call_on_both<host_abi::reset_accumulated_stats, &PinnedTensors::reset_accumulated_stats>(subclass);
  call_on_both<host_abi::reset_peak_stats, &PinnedTensors::reset_peak_stats>(subclass);
  count_open_pools<host_abi::begin_allocate_to_pool, +1, host_abi::StreamFilter>(subclass);
  count_open_pools<host_abi::end_allocate_to_pool, -1>(subclass);
  count_open_pools<host_abi::begin_allocate_current_thread_to_pool, +1>(subclass);
  count_open_pools<host_abi::end_allocate_current_thread_to_pool, -1>(subclass);
  return subclass;
}

}  // namespace tidemark::pytorch

// Makes PyTorch's allocator of pinned memory take its blocks from Tidemark's pool.
//
// PyTorch's own object stays registered, and is given a copy of its table of virtual functions in which a few are
// replaced. So its private pools for graphs, its history and whatever is not replaced stay PyTorch's.

#include <array>
#include <atomic>
#include <exception>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "tidemark/c_handles.hpp"
#include "tidemark/devices.hpp"
#include "tidemark/error.hpp"
#include "tidemark/torch/native_allocator.hpp"

#include "bindings/torch/pinned/host_abi.hpp"
#include "bindings/torch/pinned/pinned_tensors.hpp"

namespace tidemark::pytorch {
namespace {

using host_abi::Allocator;

template <class Function>
Function* torch_function(const char* name) {
  return reinterpret_cast<Function*>(frameworks::find_loaded_symbol("libtorch_cuda.so", name));
}

std::string gpu_name(std::int8_t index) { return "cuda:" + std::to_string(index); }

class HostAllocator {
 public:
  /// Throws InvalidInput if PyTorch lacks something. It changes nothing there.
  explicit HostAllocator(const host_abi::Layout& layout) : layout_{layout} {
    if (native_ == nullptr) throw InvalidInput{"PyTorch has no allocator of pinned memory"};
    inherited_ = native_->methods;
    table_.assign(inherited_ - abi::table_header_slots, inherited_ + layout.slots);
  }

  const host_abi::Layout& layout() const { return layout_; }

  template <class Method>
  void override_with(std::size_t slot, Method* method) {
    if (slot != host_abi::absent) table_.at(abi::table_header_slots + slot) = reinterpret_cast<void*>(method);
  }
  void take_over() const { native_->methods = &table_[abi::table_header_slots]; }

  template <class Result, class... Arguments>
  Result call_inherited(std::size_t slot, Arguments... arguments) const {
    return reinterpret_cast<Result (*)(Allocator*, Arguments...)>(inherited_[slot])(native_, arguments...);
  }

  /// Null until the first request.
  PinnedTensors* tensors() const { return tensors_.load(std::memory_order_acquire); }

  /// Null if the request is for PyTorch's own cache.
  void* try_allocate(std::size_t bytes) {
    if (bytes == 0 || open_pools_ > 0 || keeps_history()) return nullptr;
    std::call_once(opened_, [this] { open_pool(); });
    return tensors() != nullptr ? tensors()->try_allocate(bytes) : nullptr;
  }

  bool use_on(const void* block, host_abi::Stream stream) {
    if (tensors() == nullptr || tensors()->is_inherited() || stream.device.type != abi::Device::cuda) return false;
    return tensors()->use_on(block, gpu(stream.device.index), handle_of_(&stream));
  }

  void count_open_pools(int change) { open_pools_ += change; }

 private:
  bool keeps_history() const {
    return layout_.is_history_enabled != host_abi::absent && call_inherited<bool>(layout_.is_history_enabled);
  }

  /// Pinned memory serves every GPU. So, like PyTorch, this prefers one that has a context to making another.
  void open_pool() {
    const std::optional<std::int8_t> started = device_with_context_();
    const std::string name = gpu_name(started ? *started : current_device_());
    try {
      const tidemark_runtime_options options{.struct_size = sizeof options, .device = name.c_str()};
      tidemark_runtime* runtime = nullptr;
      if (tidemark_runtime_shared(&options, &runtime) != TIDEMARK_OK) throw InvalidInput{tidemark_last_error()};
      tensors_.store(new PinnedTensors{from_c(runtime)}, std::memory_order_release);
    } catch (const Error& error) {
      diagnose(std::string{"pinned tensors are left to PyTorch: "} + error.what());
    }
  }

  Device& gpu(std::int8_t index) {
    const std::scoped_lock lock{gpus_mutex_};
    std::shared_ptr<Device>& device = gpus_.at(static_cast<std::size_t>(index));
    if (device == nullptr) device = open_device(gpu_name(index));
    return *device;
  }

  const host_abi::Layout& layout_;
  Allocator* const native_ =
      torch_function<Allocator*(host_abi::DeviceType)>(host_abi::get_host_allocator)(abi::Device::cuda);
  StreamHandle (*const handle_of_)(const host_abi::Stream*) =
      torch_function<StreamHandle(const host_abi::Stream*)>(host_abi::handle_of_stream);
  std::int8_t (*const current_device_)() = torch_function<std::int8_t()>(host_abi::current_device);
  std::optional<std::int8_t> (*const device_with_context_)() =
      torch_function<std::optional<std::int8_t>()>(host_abi::device_with_context);
  void* const* inherited_ = nullptr;
  std::vector<void*> table_;

  std::atomic<int> open_pools_ = 0;  // PyTorch's private ones that may claim a request
  std::once_flag opened_;
  std::atomic<PinnedTensors*> tensors_ = nullptr;
  std::mutex gpus_mutex_;
  std::array<std::shared_ptr<Device>, std::numeric_limits<std::int8_t>::max() + 1> gpus_;
};

/// Never destroyed, as tensors are freed until the very end of the process.
constinit HostAllocator* host = nullptr;

// The replaced methods.

host_abi::DataPtr allocate(Allocator* /*self*/, std::size_t bytes) {
  void* const block = host->try_allocate(bytes);
  if (block == nullptr) return host->call_inherited<host_abi::DataPtr>(host->layout().allocate, bytes);
  return {.data = block,
          .deleter = [](void* freed) { host->tensors()->free(freed); },
          .context = block,
          .device = {.type = abi::Device::cpu, .index = -1}};
}

/// The context is another's if the tensor was made from a pointer.
bool record_event(Allocator* /*self*/, void* data, void* context, host_abi::Stream stream) {
  return host->use_on(context, stream) || host->use_on(data, stream) ||
         host->call_inherited<bool>(host->layout().record_event, data, context, stream);
}

template <class Stats>
Stats get_stats(Allocator* /*self*/) {
  auto stats = host->call_inherited<Stats>(host->layout().get_stats);
  if (PinnedTensors* tensors = host->tensors()) tensors->stats().add_to(stats);
  return stats;
}

template <std::size_t host_abi::Layout::* slot, void (PinnedTensors::*ours)()>
void on_both(Allocator* /*self*/) {
  host->call_inherited<void>(host->layout().*slot);
  if (PinnedTensors* tensors = host->tensors()) (tensors->*ours)();
}

/// `rest` is a pool's filter, if the method has one. Such an argument travels by its address.
template <std::size_t host_abi::Layout::* slot, int change, class... Rest>
void switch_pool(Allocator* /*self*/, host_abi::PoolId pool, Rest... rest) {
  host->call_inherited<void>(host->layout().*slot, pool, rest...);
  host->count_open_pools(change);
}

template <std::size_t host_abi::Layout::* slot, int change, class... Rest>
void follow_pools() {
  host->override_with(host->layout().*slot, switch_pool<slot, change, Rest...>);
}

void install(const host_abi::Layout& layout) {
  using host_abi::Layout;
  host = new HostAllocator{layout};
  host->override_with(layout.allocate, allocate);
  host->override_with(layout.record_event, record_event);
  if (layout.minor < host_abi::stats_since) {
    host->override_with(layout.get_stats, get_stats<host_abi::EarlyStats>);
  } else {
    host->override_with(layout.get_stats, get_stats<host_abi::Stats>);
  }
  host->override_with(layout.empty_cache, on_both<&Layout::empty_cache, &PinnedTensors::empty_cache>);
  host->override_with(layout.reset_accumulated_stats,
                      on_both<&Layout::reset_accumulated_stats, &PinnedTensors::reset_accumulated_stats>);
  host->override_with(layout.reset_peak_stats, on_both<&Layout::reset_peak_stats, &PinnedTensors::reset_peak_stats>);
  follow_pools<&Layout::begin_allocate_to_pool, +1, void*>();
  follow_pools<&Layout::end_allocate_to_pool, -1>();
  follow_pools<&Layout::begin_allocate_current_thread_to_pool, +1>();
  follow_pools<&Layout::end_allocate_current_thread_to_pool, -1>();
  host->take_over();
}

}  // namespace
}  // namespace tidemark::pytorch

/// Returns null, or else why it has changed nothing. Call it before CUDA has started, from one thread at a time.
extern "C" TIDEMARK_API const char* tidemark_torch_pinned_install(int major, int minor) noexcept {
  using namespace tidemark::pytorch;
  static std::string reason;
  if (host != nullptr) return nullptr;
  const host_abi::Layout* const layout = host_abi::find_layout(major, minor);
  if (layout == nullptr) return "this version has not been checked";
  try {
    install(*layout);
    return nullptr;
  } catch (const std::exception& error) {
    reason = error.what();
    return reason.c_str();
  }
}

#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <limits>
#include <mutex>
#include <span>
#include <string_view>
#include <vector>

#include "tidemark/fork.hpp"

#include "bindings/torch/attribution.hpp"
#include "bindings/torch/backend/gpu.hpp"
#include "bindings/torch/backend/libtorch.hpp"

// Tidemark as PyTorch's allocator. PyTorch's own allocator object stays where it is, and becomes a subclass of itself:
// it goes on serving the private pools, and a runtime serves the rest. Each file here overrides one group of its
// methods.
namespace tidemark::pytorch {

/// What the overrides share. It is never destroyed, as tensors are freed until the very end of the process.
class Backend {
 public:
  /// Makes the one instance, or returns it. It changes nothing in PyTorch, and throws as LibTorch does.
  static Backend& prepare(std::string_view version);
  /// Only after `prepare`.
  static Backend& get() { return *instance; }

  /// Empty until PyTorch has initialised CUDA.
  std::span<Gpu* const> gpus() const { return {gpus_.data(), gpu_count_.load(std::memory_order_acquire)}; }
  /// Null if PyTorch has no such device.
  Gpu* find_gpu(int index) const {
    const auto place = static_cast<std::size_t>(index);
    return place < gpus().size() ? gpus_[place] : nullptr;
  }
  /// The GPU whose runtime has the address, or null.
  Gpu* owner_of(const void* address) const {
    for (Gpu* gpu : gpus()) {
      const TensorMemory* memory = gpu->find_memory();
      if (memory != nullptr && memory->pool().holds(address)) return gpu;
    }
    return nullptr;
  }
  /// Comes after PyTorch's own allocator has been initialised.
  void add_gpus(int count);

  /// Whether the process has begun to destroy its static objects. PyTorch frees the tensors that it has sent to other
  /// processes later than that.
  bool is_exiting() const { return is_exiting_.load(std::memory_order_relaxed); }
  /// False then, and in a child that was forked after PyTorch had initialised CUDA. Only once there are GPUs.
  bool is_running() const { return cuda_process_.is_current() && !is_exiting(); }

  void add_oom_observer(abi::OomObserver observer);
  std::vector<abi::OomObserver> oom_observers();

  const LibTorch torch;
  /// That of PyTorch's own cached blocks.
  const abi::Deleter native_deleter = torch[abi::raw_deleter](torch.allocator);
  /// False while the program has switched PyTorch's cache off.
  std::atomic<bool> is_caching = torch[abi::is_enabled](torch.allocator);
  Attribution attribution{torch.current_graph_task};

 private:
  explicit Backend(std::string_view version) : torch{version} {}

  static inline constinit Backend* instance = nullptr;

  BirthProcess cuda_process_;  // a launcher may install the backend, and then fork the workers that use the GPUs
  std::atomic<bool> is_exiting_{false};
  std::atomic<std::size_t> gpu_count_{0};
  std::array<Gpu*, std::numeric_limits<abi::DeviceIndex>::max()> gpus_{};

  std::mutex mutex_;
  std::vector<abi::OomObserver> oom_observers_;
};

void override_allocation(Subclass& subclass);
void override_pools(Subclass& subclass);
void override_figures(Subclass& subclass);
void override_snapshots(Subclass& subclass);
void override_sending(Subclass& subclass);
/// It needs none of the others, so a process that keeps PyTorch's allocator can have it alone.
void override_receiving(Subclass& subclass);
/// For PyTorch's other allocator, that of pinned memory. Throws InvalidInput.
Subclass subclass_host_allocator();

/// The deleter of every cached block, whichever allocator has it. Graph trees require that there is only one.
void free_block(void* block);
/// Gives a block of PyTorch's own allocator that deleter.
inline void use_common_deleter(abi::DataPtr& block) {
  if (block.deleter == Backend::get().native_deleter) block.deleter = free_block;
}

}  // namespace tidemark::pytorch

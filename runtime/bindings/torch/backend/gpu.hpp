#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "tidemark/c_handles.hpp"

#include "bindings/torch/backend/libtorch.hpp"
#include "bindings/torch/history.hpp"
#include "bindings/torch/native_usage.hpp"
#include "bindings/torch/offload/offloader.hpp"
#include "bindings/torch/statistics.hpp"
#include "bindings/torch/tensor_memory.hpp"

namespace tidemark::pytorch {

std::string name_of_gpu(int index);
/// The runtime that the whole process shares. Null on failure, for which tidemark_last_error has the reason.
tidemark_runtime* open_shared_runtime(int index, const char* limit);

/// The two allocators of one GPU under one limit: the runtime that the whole process shares, and PyTorch's own. The
/// runtime is opened when it is first needed, so that each rank of a job makes a context only on its own GPU.
///
/// Thread-safe. Its locks are taken after that of PyTorch's allocator, and before the pool's.
class Gpu {
 public:
  Gpu(const LibTorch& torch, abi::DeviceIndex ordinal) : index{ordinal}, torch_{torch} {}

  /// Null if it is not open.
  TensorMemory* find_memory() const { return memory_.load(std::memory_order_acquire); }
  TensorMemory& memory() {
    TensorMemory* open_already = find_memory();
    return open_already != nullptr ? *open_already : open({});
  }
  /// Null unless the runtime is open and may overflow.
  Offloader* offloader() const { return find_memory() != nullptr ? offloader_.get() : nullptr; }
  /// Null unless PyTorch or another library has opened the runtime.
  TensorMemory* memory_in_use();
  /// All zero if the runtime is not in use.
  detail::PoolFigures figures();

  double memory_fraction();
  void set_memory_fraction(double fraction);
  /// Holds PyTorch's own allocator to the part of the limit that the runtime does not hold on the device.
  void limit_native_allocator();
  /// Takes the trace of PyTorch's own allocator.
  void follow_native(const abi::TraceEntry& entry);
  /// Gives the runtime's idle memory back to the driver, and returns how much.
  std::size_t trim();

  /// For the pools that serve any request which would otherwise fail.
  void set_use_on_oom(abi::PoolId pool, bool use);
  /// Whether one of them may have room. It is not asked otherwise, as PyTorch would report its refusal as an OOM.
  bool has_pool_for_oom(std::size_t bytes);

  const abi::DeviceIndex index;
  Statistics statistics;
  History history;

 private:
  TensorMemory& open(std::optional<std::size_t> limit);
  std::size_t capacity() const;
  void note_trim(const TensorMemory& memory, const detail::PoolFigures& before);

  const LibTorch& torch_;
  std::atomic<TensorMemory*> memory_{nullptr};
  std::atomic<double> native_fraction_{-1};  // as it was last set

  std::mutex mutex_;
  std::unique_ptr<TensorMemory> owned_;
  std::unique_ptr<Offloader> offloader_;  // set before memory_ is
  NativeUsage native_usage_;
  std::vector<abi::PoolId> pools_for_oom_;
};

}  // namespace tidemark::pytorch

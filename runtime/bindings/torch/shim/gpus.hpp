#pragma once

#include <array>
#include <atomic>
#include <limits>
#include <memory>
#include <mutex>
#include <vector>

#include "bindings/torch/shim/libtorch.hpp"
#include "bindings/torch/tensor_memory.hpp"

namespace tidemark::pytorch {

/// The TensorMemory of each GPU, on the runtime that the whole process shares. A GPU is opened when it is first used,
/// so that each rank of a job makes a context only on its own. Thread-safe.
class Gpus {
 public:
  /// Takes no lock once the GPU is open.
  TensorMemory& operator[](int device);
  /// Null if it is not open.
  TensorMemory* find(int device) const { return table_.at(static_cast<std::size_t>(device)).load(); }
  std::vector<TensorMemory*> in_use() const;

 private:
  std::array<std::atomic<TensorMemory*>, std::numeric_limits<c10::DeviceIndex>::max() + 1> table_{};
  std::mutex mutex_;
  std::vector<std::unique_ptr<TensorMemory>> owned_;
};

}  // namespace tidemark::pytorch

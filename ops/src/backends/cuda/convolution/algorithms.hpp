#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include <cublasLt.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>

#include "backends/cuda/convolution/problem.hpp"
#include "backends/interface/copier.hpp"

// The ways in which a GPU can compute a convolution.
namespace tidemark::ops::convolution {

/// What algorithms are built for. They may be run for as long as the handles live, by one thread at a time.
struct Libraries {
  /// For the current device.
  static Libraries create();

  cudnnHandle_t cudnn = nullptr;
  cublasLtHandle_t cublas = nullptr;
  int multiprocessors = 0;
};

/// One call's memory. The result overlaps nothing else, and is only written, so a run can be repeated.
struct Operands {
  void* x = nullptr;
  void* w = nullptr;
  void* y = nullptr;
  const void* bias = nullptr;
  void* scratch = nullptr;
  /// The cuDNN handle and the copier must be on this stream too.
  cudaStream_t stream = nullptr;
  Copier* copier = nullptr;
};

struct Algorithm {
  /// Unique among those of its problem. It stands for the same kernels with any handle and any scratch limit, so that
  /// what a trial has shown of them still holds.
  std::string name;
  std::size_t scratch_bytes = 0;
  /// Queues the work, and neither allocates nor waits. Throws SystemError.
  std::function<void(const Operands&)> run;
  /// Some of the libraries' kernels with a fused relu turn a NaN into 0, and only running one tells.
  bool may_hide_nan = false;
};
using Algorithms = std::vector<Algorithm>;

/// Those that the problem's settings allow, with the likeliest to be fastest first. Each library is asked for its
/// `breadth` best. The list is the same every time, and making it queues no work.
Algorithms algorithms_for(const Problem& problem, const Libraries& libraries, std::size_t breadth);

// Its sources. Each gives only algorithms that do the whole of the problem, so often none.

Algorithms cudnn_algorithms(const Problem& problem, const Libraries& libraries, std::size_t breadth);
/// Matrix products, for windows that do not overlap, as those of a 1 × 1 filter.
Algorithms gemm_algorithms(const Problem& problem, const Libraries& libraries, std::size_t breadth);
/// The same for any windows, where there are very few channels.
Algorithms im2col_algorithms(const Problem& problem, const Libraries& libraries, std::size_t breadth);
/// Our own kernels, for one square filter a channel.
Algorithms depthwise_algorithms(const Problem& problem, const Libraries& libraries);

/// Divides scratch memory into parts, each aligned as the whole is.
class ScratchLayout {
 public:
  struct Part {
    void* in(const Operands& operands) const { return static_cast<std::byte*>(operands.scratch) + offset; }
    std::size_t offset = 0;
  };

  Part add(std::size_t bytes) {
    const Part part{bytes_};
    bytes_ += (bytes + alignment - 1) / alignment * alignment;
    return part;
  }
  /// What follows the parts, for the algorithm that another wraps.
  Part rest() const { return {bytes_}; }
  std::size_t bytes() const { return bytes_; }

 private:
  static constexpr std::size_t alignment = 256;

  std::size_t bytes_ = 0;
};

}  // namespace tidemark::ops::convolution

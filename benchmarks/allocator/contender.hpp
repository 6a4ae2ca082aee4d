#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>

namespace tidemark::bench {

/// An allocator under test. Each is reached by one virtual call, with streams by number, so all pay the same to be
/// called. A new one holds no memory, unless it is of a kind that takes all at once. Threads may use it at once, and a
/// failure throws.
class Contender {
 public:
  Contender() = default;
  Contender(const Contender&) = delete;
  Contender& operator=(const Contender&) = delete;
  virtual ~Contender() = default;

  virtual void* allocate(std::size_t bytes, std::size_t stream) = 0;
  /// `stream` is the one that the block was allocated on.
  virtual void free(void* block, std::size_t bytes, std::size_t stream) = 0;
  /// `stream` is another, which has used the block. Most allocators leave it to the program to order the two.
  virtual void free_elsewhere(void* block, std::size_t bytes, std::size_t stream) { free(block, bytes, stream); }

  /// On a GPU, a cudaStream_t.
  virtual void* native_stream(std::size_t stream) = 0;
  /// The most physical memory it has held, by its own account. Nothing if it takes all at once.
  virtual std::optional<std::size_t> peak_reserved() = 0;
  /// As in "cuda:0, NVIDIA H200".
  virtual std::string device() = 0;
};

struct Setup {
  std::size_t streams = 1;
  /// On physical memory. Only Tidemark and PyTorch take one.
  std::optional<std::size_t> limit;
};

/// Only one contender may exist at a time, as the peers keep their state globally.
using MakeContender = std::function<std::unique_ptr<Contender>(const Setup&)>;

/// cudaMallocAsync on the first GPU. Not in a build without CUDA.
std::unique_ptr<Contender> make_cuda_async(const Setup& setup);

/// The entry point of a module, which says what `variant` may be. The caller owns the result.
extern "C" __attribute__((visibility("default"))) Contender* make_module_contender(const char* variant,
                                                                                   const Setup& setup);

}  // namespace tidemark::bench

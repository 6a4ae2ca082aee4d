#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>

namespace tidemark::bench {

/// An allocator under test. Each is reached by one virtual call, with streams by number, so all pay the same to be
/// called. A new one holds no memory. Threads may use it at once, and a failure throws.
class Contender {
 public:
  Contender() = default;
  Contender(const Contender&) = delete;
  Contender& operator=(const Contender&) = delete;
  virtual ~Contender() = default;

  virtual void* allocate(std::size_t bytes, std::size_t stream) = 0;
  /// `stream` is the one that the block was allocated on.
  virtual void free(void* block, std::size_t stream) = 0;
  /// `stream` is another, which has used the block.
  virtual void free_elsewhere(void* block, std::size_t stream) = 0;

  /// Holds it to so much physical memory, before its first allocation. False if it cannot be told that.
  virtual bool limit_to(std::size_t /*bytes*/) { return false; }

  /// The most physical memory it has held, by its own account.
  virtual std::size_t peak_reserved() = 0;
  /// As in "cuda:0, NVIDIA H200".
  virtual std::string device() = 0;
};

/// Makes a contender with that many streams. Only one may exist at a time, as the peers keep their state globally.
using MakeContender = std::function<std::unique_ptr<Contender>(std::size_t streams)>;

/// cudaMallocAsync on the first GPU. Not in a build without CUDA.
std::unique_ptr<Contender> make_cuda_async(std::size_t streams);

/// The entry point of a module that holds a contender. The caller owns the result.
extern "C" __attribute__((visibility("default"))) Contender* make_module_contender(std::size_t streams);

}  // namespace tidemark::bench

#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "tidemark/access.hpp"
#include "tidemark/api.hpp"
#include "tidemark/device.hpp"
#include "tidemark/label.hpp"
#include "tidemark/ops/settings.hpp"

// The seam between the ops' one front end and the libraries that do the arithmetic.
//
// A provider is a module of its own, loaded when a stream first needs it. So a program on a GPU never starts OpenBLAS's
// threads, and one without a GPU does not need NVIDIA's libraries.
namespace tidemark::ops {

class Copier;
class Elementwise;
class Reducer;
class Blas;
class Lapack;
class Dnn;

/// The stream that a provider serves, and what it may ask of the op in progress.
class Queue {
 public:
  Queue() = default;
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  virtual ~Queue() = default;

  // These two also work while the provider is made or destroyed.
  virtual Device& device() const = 0;
  virtual StreamHandle handle() const = 0;

  virtual const Settings& settings() const = 0;
  /// Whether this op's work goes into a graph. It must then wait for nothing, time nothing, and use only memory and
  /// code that last as long as the graph may. Scratch does.
  virtual bool is_captured() const = 0;

  /// Device memory for the work that this op queues, aligned to 256 bytes, from the thread's workspace if there is one.
  /// Null for 0 bytes.
  virtual void* scratch(std::size_t bytes) = 0;
  /// Scratch that all of this op's library calls share, one after another.
  virtual void* shared_scratch(std::size_t bytes) = 0;
  /// Memory for as long as the result is kept, and never from a workspace. A captured op must not use it.
  virtual Access<std::byte> keep(std::size_t bytes, Label label) = 0;

  /// About how much the allocator could give now without a spill, an overflow or an OOM.
  virtual std::size_t room() = 0;

  /// Leaves what this op has done so far out of its device time. It is for work that later calls will not repeat, as
  /// the sample stands for those too.
  virtual void restart_timing() = 0;

  /// For the metrics. The name is a literal.
  virtual void count_lookup(std::string_view cache, bool hit) = 0;
  /// For a copy of an operand that the provider has had to make itself.
  virtual void count_copy(std::size_t bytes) = 0;
};

/// The base of each family's interface. Its calls queue work on the stream, and throw SystemError if that is refused.
/// The front end has checked shapes and types, and has dealt with empty tensors and with overlap.
class Family {
 public:
  Family() = default;
  Family(const Family&) = delete;
  Family& operator=(const Family&) = delete;
  virtual ~Family() = default;
};

/// One stream's families, each made on first use. One op at a time uses it, between `enter` and `leave`.
/// It is destroyed with the stream, which may still be busy, and must not wait for that or throw.
class Provider {
 public:
  Provider() = default;
  Provider(const Provider&) = delete;
  Provider& operator=(const Provider&) = delete;
  virtual ~Provider() = default;

  virtual void enter(bool /*is_captured*/) {}
  virtual void leave() noexcept {}

  virtual Copier& copier() = 0;
  virtual Elementwise& elementwise() = 0;
  virtual Reducer& reducer() = 0;
  virtual Blas& blas() = 0;
  virtual Lapack& lapack() = 0;
  virtual Dnn& dnn() = 0;
};

/// What each module exports. The caller owns the result, and the queue outlives it.
extern "C" TIDEMARK_API Provider* tidemark_make_provider(Queue& queue);

}  // namespace tidemark::ops

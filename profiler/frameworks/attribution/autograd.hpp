#pragma once

#include <cstdint>
#include <optional>

namespace tidemark::frameworks::attribution {

/// Names a node of an autograd graph. Each thread numbers the nodes that it makes, from 0.
struct NodeId {
  /// AccumulateGrad's, which belongs to a parameter and to no op.
  static constexpr std::uint64_t unnumbered = UINT64_MAX;

  std::uint64_t thread = 0;
  std::uint64_t sequence = 0;
};

/// What PyTorch's autograd is doing on the calling thread. No method blocks or needs Python's lock.
class Autograd {
 public:
  static constexpr int no_pass = -1;

  virtual ~Autograd() = default;

  /// PyTorch's number for the thread, which is never 0.
  virtual std::uint64_t thread() const noexcept = 0;
  /// How many nodes the thread has made. An op makes its node before it computes anything.
  virtual std::uint64_t nodes_made() const noexcept = 0;
  /// Identifies the backward pass that the thread is working on, or gives `no_pass`.
  virtual int pass() const noexcept = 0;
  virtual std::optional<NodeId> running_node() const noexcept = 0;
};

}  // namespace tidemark::frameworks::attribution

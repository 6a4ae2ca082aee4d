#pragma once

#include <atomic>
#include <cstdint>

#include "tidemark/events/provenance.hpp"
#include "tidemark/python_stack.hpp"

#include "frameworks/attribution/autograd.hpp"
#include "frameworks/attribution/backward_stacks.hpp"
#include "frameworks/attribution/module_paths.hpp"
#include "frameworks/attribution/node_origins.hpp"

namespace tidemark::frameworks::attribution {

/// Works out the line, module and phase of an allocation under PyTorch.
///
/// A forward allocation is filed under the autograd nodes that its thread has made since the last one, and a backward
/// allocation looks up the node that is running. So an op that allocates nothing, such as a view, is filed under the
/// next op that does.
///
/// It takes megabytes, all zero until they are used, so give it static storage. Thread-safe.
class Attributor {
 public:
  /// What is remembered of one thread.
  struct Thread {
    std::uint64_t id = 0;
    std::uint64_t nodes_filed = 0;
    events::FramePath last_op{};  ///< where the last of those was filed, until the thread allocates elsewhere
    int pass = Autograd::no_pass;
    Provenance last_node{};  ///< the origin of the last node that allocated in that pass
  };

  ModulePaths& modules() noexcept { return modules_; }

  /// Notes the call that starts a backward pass, which stands in for a node whose origin is not known.
  void backward_began(events::FramePath call) noexcept;

  /// `thread` and `position` are the calling thread's. It may be called under an allocator's lock.
  Provenance attribute(const Autograd& autograd, Thread& thread, python::Position position) noexcept;

 private:
  Provenance origin_of_running_node(const Autograd& autograd, Thread& thread, int pass) noexcept;
  events::Attribution in_backward(Provenance node_origin, python::Position position) noexcept;
  void file_nodes(const Autograd& autograd, Thread& thread, std::uint64_t made, Provenance origin) noexcept;

  ModulePaths modules_;
  NodeOrigins nodes_;
  BackwardStacks stacks_;
  std::atomic<Provenance> backward_call_{};
};

}  // namespace tidemark::frameworks::attribution

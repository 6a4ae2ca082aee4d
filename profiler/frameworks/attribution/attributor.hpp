#pragma once

#include <array>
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
    Provenance last{};       ///< of its last allocation
    Category last_category{};
  };

  ModulePaths& modules() noexcept { return modules_; }

  /// Notes the call that starts a backward pass, which stands in for a node whose origin is not known.
  void backward_began(events::FramePath call) noexcept;

  /// `thread` and `position` are the calling thread's. It may be called under an allocator's lock.
  Provenance attribute(const Autograd& autograd, Thread& thread, python::Position position) noexcept;

 private:
  /// With the modules' paths, this decides the attribution.
  struct Circumstances {
    python::Position position;
    Category category{};
    bool is_in_backward = false;
    Provenance node_origin{};
  };

  Provenance provenance_of(const Circumstances& now, Provenance last) noexcept;
  Provenance work_out(const Circumstances& now) noexcept;
  Provenance origin_of_running_node(const Autograd& autograd, Thread& thread, int pass) noexcept;
  events::Attribution in_backward(Provenance node_origin, python::Position position) noexcept;
  void file_nodes(const Autograd& autograd, Thread& thread, std::uint64_t made, Provenance origin) noexcept;

  ModulePaths modules_;
  std::atomic<Provenance> backward_call_{};
  /// For each provenance, a hash of the circumstances that last led to it. So many atomics would be too much for a
  /// compiler to initialise, so it is used through std::atomic_ref.
  std::array<std::uint64_t, events::max_provenances + 2> circumstances_{};
  NodeOrigins nodes_;
  BackwardStacks stacks_;
};

}  // namespace tidemark::frameworks::attribution

#pragma once

#include <utility>

#include "backends/interface/library_call.hpp"
#include "backends/interface/provider.hpp"

namespace tidemark::ops {

/// The host device's kernel launch. `work` runs later, on the stream's thread, so it must hold copies of what it needs
/// and must not throw. It is timed there, under `name`.
template <Literal name, class Work>
void launch(Queue& queue, Work work) {
  queue.device().enqueue(
      [work = std::move(work)] {
        const CallScope scope{library_call<name>};
        work();
      },
      queue.handle());
}

}  // namespace tidemark::ops

#include "tidemark/error.hpp"

#include "kernels/feed.hpp"

namespace tidemark::kernels::feed {

bool start(const Receivers& /*receivers*/) {
  diagnose("kernels are not traced, as this build of Tidemark has no CUDA");
  return false;
}

void stop() {}
bool flush(bool /*force*/) { return true; }
std::uint64_t take_dropped() { return 0; }

}  // namespace tidemark::kernels::feed

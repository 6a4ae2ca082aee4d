#include "tidemark/error.hpp"

#include "cupti/kernels/feed.hpp"

namespace tidemark::kernels::feed {

bool open(const Callbacks& /*callbacks*/) {
  diagnose("kernels are not traced, as this build of Tidemark has no CUDA");
  return false;
}

bool try_start() { return false; }
void stop() {}
void release() {}
bool flush(bool /*force*/) { return true; }
std::uint64_t take_dropped() { return 0; }

}  // namespace tidemark::kernels::feed

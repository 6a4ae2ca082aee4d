#include "tidemark/profiler.hpp"

namespace tidemark {

const char* version() noexcept { return TIDEMARK_VERSION; }

}  // namespace tidemark

#include "backends/interface/lazy_provider.hpp"

namespace tidemark::ops {

Provider* tidemark_make_provider(Queue& queue) { return new LazyProvider{queue}; }

}  // namespace tidemark::ops

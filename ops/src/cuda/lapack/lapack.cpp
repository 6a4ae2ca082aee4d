#include "provider/lazy_provider.hpp"

namespace tidemark::ops {

std::unique_ptr<Lapack> make_lapack(Queue& /*queue*/, Provider& /*provider*/) { return std::make_unique<Lapack>(); }

}  // namespace tidemark::ops

#include "provider/lazy_provider.hpp"

namespace tidemark::ops {

std::unique_ptr<Blas> make_blas(Queue& /*queue*/) { return std::make_unique<Blas>(); }

}  // namespace tidemark::ops

#include "provider/lazy_provider.hpp"

namespace tidemark::ops {

std::unique_ptr<Elementwise> make_elementwise(Queue& /*queue*/) { return std::make_unique<Elementwise>(); }

}  // namespace tidemark::ops

#include "provider/lazy_provider.hpp"

namespace tidemark::ops {

std::unique_ptr<Dnn> make_dnn(Queue& /*queue*/, Provider& /*provider*/) { return std::make_unique<Dnn>(); }

}  // namespace tidemark::ops

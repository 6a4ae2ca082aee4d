#include "provider/lazy_provider.hpp"

namespace tidemark::ops {

std::unique_ptr<Copier> make_copier(Queue& /*queue*/) { return nullptr; }

}  // namespace tidemark::ops

#include "provider/lazy_provider.hpp"

namespace tidemark::ops {

std::unique_ptr<Reducer> make_reducer(Queue& /*queue*/) { return std::make_unique<Reducer>(); }

}  // namespace tidemark::ops

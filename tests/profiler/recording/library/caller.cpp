#include "caller.hpp"

namespace tidemark::test {
namespace {

[[gnu::noinline]] std::uint64_t return_address() {
  return reinterpret_cast<std::uint64_t>(__builtin_return_address(0));
}

}  // namespace

ReturnPlace make_a_call() { return {.address = return_address(), .line = __LINE__}; }

}  // namespace tidemark::test

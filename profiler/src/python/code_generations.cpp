#include "python/code_generations.hpp"

namespace tidemark::python {
namespace {

constinit std::atomic<Interpreter::Destructor> wrapped_code_destructor = nullptr;

void destroy_code(void* code) {
  // The interpreter's allocator orders this before any use of the next object at this address.
  generation_at(reinterpret_cast<std::uintptr_t>(code)).fetch_add(1, std::memory_order_relaxed);
  wrapped_code_destructor.load()(code);
}

}  // namespace

void count_code_generations(const Interpreter& interpreter) noexcept {
  const std::atomic_ref destructor{interpreter.code_destructor()};
  wrapped_code_destructor = destructor.load();
  destructor = destroy_code;
}

}  // namespace tidemark::python

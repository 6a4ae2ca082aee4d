#include "python/code_generations.hpp"

#include <array>

namespace tidemark::python {
namespace {

constinit std::atomic<Interpreter::Destructor> wrapped_code_destructor = nullptr;

/// Many addresses share a counter, so a death costs no lock or search. At worst, a live object is looked at afresh.
/// A counter is odd while it is watched.
constinit std::array<std::atomic<std::uint32_t>, 4096> code_generations{};

std::atomic<std::uint32_t>& generation_at(std::uintptr_t code) noexcept {
  constexpr std::uintptr_t alignment = 16;
  return code_generations[(code / alignment) % code_generations.size()];
}

void destroy_code(void* code) {
  // The interpreter's allocator orders this before any use of the next object at this address.
  std::atomic<std::uint32_t>& generation = generation_at(reinterpret_cast<std::uintptr_t>(code));
  if (generation % 2 == 1) {
    ++generation;
    ++stack_generation;
  }
  wrapped_code_destructor.load()(code);
}

}  // namespace

std::uint32_t watch_generation(std::uintptr_t code) noexcept {
  std::atomic<std::uint32_t>& generation = generation_at(code);
  const std::uint32_t seen = generation;
  return seen % 2 == 1 ? seen : generation.fetch_or(1) | 1U;
}

void count_code_generations(const Interpreter& interpreter) noexcept {
  const std::atomic_ref destructor{interpreter.code_destructor()};
  wrapped_code_destructor = destructor.load();
  destructor = destroy_code;
}

}  // namespace tidemark::python

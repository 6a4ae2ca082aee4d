#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "python/interpreter.hpp"

// `exec` and compilers make and drop code objects, and a new one often gets the address of the last. So a code object
// is identified by its address and a generation, which changes whenever one dies there.
namespace tidemark::python {

/// Many addresses share a counter, so a death costs no lock or search. At worst, a live object is looked at afresh.
inline constinit std::array<std::atomic<std::uint32_t>, 4096> code_generations{};

inline std::atomic<std::uint32_t>& generation_at(std::uintptr_t code) noexcept {
  constexpr std::uintptr_t alignment = 16;
  return code_generations[(code / alignment) % code_generations.size()];
}

/// Wraps the destructor of code objects, for the rest of the process's life. Call it once.
void count_code_generations(const Interpreter& interpreter) noexcept;

}  // namespace tidemark::python

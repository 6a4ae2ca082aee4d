#pragma once

#include <atomic>
#include <cstdint>

#include "python/interpreter.hpp"

// `exec` and compilers make and drop code objects, and a new one often gets the address of the last. So a code object
// is identified by its address and a generation, which changes whenever one dies there.
namespace tidemark::python {

/// The generation at the address of a code object that the calling thread is running. From now on, its death also
/// changes `stack_generation`.
std::uint32_t watch_generation(std::uintptr_t code) noexcept;

/// Changes whenever a watched code object dies, so it stands for the generations of all the frames of a known stack.
inline constinit std::atomic<std::uint64_t> stack_generation = 0;

/// Wraps the destructor of code objects, for the rest of the process's life. Call it once.
void count_code_generations(const Interpreter& interpreter) noexcept;

}  // namespace tidemark::python

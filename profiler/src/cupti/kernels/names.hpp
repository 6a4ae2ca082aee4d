#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace tidemark::kernels {

inline constexpr std::size_t max_name_bytes = 160;

/// A kernel's name for people: demangled, with no return type, parameters or namespaces, and cut to `max_name_bytes`.
/// Template arguments stay, as they often tell what it does. There, a lambda is named after the function that has it.
std::string short_name(std::string_view symbol);

}  // namespace tidemark::kernels

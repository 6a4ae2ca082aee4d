#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "tidemark/api.hpp"

namespace tidemark::hooks {

/// Redirects functions of one loaded library, for good, by writing a jump over the start of each.
///
/// Replacing symbols would not do. Tidemark arrives as CUDA starts, when a program may already hold a function's
/// address, from the loader or from dlsym.
class TIDEMARK_API Detours {
 public:
  /// Prepares a detour, and returns a trampoline that does what the function did. Throws SystemError.
  void* add(std::string_view name, void* function, void* replacement);
  /// Writes the jumps. Other threads may be calling the functions. Throws SystemError.
  void apply();

 private:
  struct Jump {
    std::uint8_t* from;
    const std::uint8_t* to;
  };

  /// Within reach of a 32-bit displacement from the library. They are never unmapped.
  std::vector<std::span<std::uint8_t>> pages_;
  std::size_t used_ = 0;  // of the last
  std::vector<Jump> jumps_;
};

}  // namespace tidemark::hooks

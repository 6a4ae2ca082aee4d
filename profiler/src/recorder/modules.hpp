#pragma once

#include <cstdint>
#include <optional>
#include <source_location>
#include <string>

#include "tidemark/recording/event.hpp"

// The executable and the libraries that are loaded now.
namespace tidemark::events {

TIDEMARK_API std::optional<recording::Module> module_at(std::uint64_t address);

struct CallSite {
  std::string file;
  std::uint32_t line = 0;
  std::string function;
};

/// Copies the strings out of `where`. The result is empty if the library that holds them has been unloaded, which can
/// happen while that library's blocks are still live.
CallSite read_call_site(std::source_location where);

}  // namespace tidemark::events

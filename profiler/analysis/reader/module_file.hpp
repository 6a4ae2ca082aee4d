#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tidemark::recording {

/// What tells whether a file on this machine is the module that a process had loaded.
struct ModuleFile {
  std::string build_id;                ///< in hexadecimal; empty if it has none
  std::chrono::seconds modified_at{};  ///< since 1970
};

/// Nothing unless the path is absolute and leads to a regular 64-bit ELF file. It may come from anybody's recording, so
/// nothing else is even opened.
std::optional<ModuleFile> inspect_module(const std::string& path);

/// The addresses at which the functions in the symbol tables begin, in order. `inspect_module` must have accepted the
/// path.
std::vector<std::uint64_t> function_starts(const std::string& path);

}  // namespace tidemark::recording

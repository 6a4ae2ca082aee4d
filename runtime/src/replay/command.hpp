#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace tidemark::replay {

/// The command line, as typed. What is unset is left to the TIDEMARK_* variables.
struct Flags {
  std::string trace;
  std::optional<std::string> device;
  std::optional<std::string> limit;
  std::uint32_t passes = 1;
  std::optional<std::string> metrics;
  std::optional<std::string> metrics_file;
  bool json = false;
};

/// Does the replay and returns the text for standard output. All InvalidInput is thrown before the first event.
std::string run(const Flags& flags);

}  // namespace tidemark::replay

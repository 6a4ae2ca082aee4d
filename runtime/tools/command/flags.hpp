#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace tidemark::command {

/// The command line, as typed. What is unset is left to the TIDEMARK_* variables.
struct Flags {
  std::string input;
  std::uint32_t rounds = 0;
  std::optional<std::string> device;
  std::optional<std::string> limit;
  std::optional<std::string> metrics;
  std::optional<std::string> metrics_file;
  std::optional<std::string> record;
  bool json = false;
  bool attach = false;  ///< as Usage has it
};

/// What a subcommand says of itself.
struct Usage {
  struct Argument {
    const char* name = nullptr;
    const char* help = nullptr;
  };

  const char* name;  ///< "tidemark replay"
  const char* summary;
  Argument input;  ///< with no name, there is none
  Argument rounds;
  std::uint32_t default_rounds;
  bool attach = false;  ///< whether viewers may attach, unless TIDEMARK_ATTACH is off
};

/// A subcommand's `main`. It prints what `run` returns, or else the error, and returns the exit status.
int main(int argc, char** argv, const Usage& usage, const std::function<std::string(const Flags&)>& run) noexcept;

}  // namespace tidemark::command

// `tidemark SUBCOMMAND` becomes the program tidemark-SUBCOMMAND that lies beside it, so that this one needs no more
// than the profiler.

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <span>
#include <system_error>

#include <fmt/format.h>
#include <unistd.h>

#include "tidemark/profiler.hpp"
#include "tidemark/units.hpp"

namespace {

constexpr int exit_failure = 1;
constexpr int exit_bad_input = 2;

struct Subcommand {
  std::string_view name;
  std::string_view summary;
};

constexpr std::array subcommands{
    Subcommand{"replay", "run an allocation trace through the allocator"},
};

void print_usage(std::FILE* to) {
  fmt::print(to, "usage: tidemark SUBCOMMAND [ARGUMENTS]\n       tidemark --help | --version\n\n");
  for (const auto& [name, summary] : subcommands) fmt::print(to, "  {:<10}{}\n", name, summary);
  fmt::print(to, "\nEach subcommand explains itself with --help.\n");
}

int refuse(std::string_view problem) {
  fmt::print(stderr, "tidemark: {}\n\n", problem);
  print_usage(stderr);
  return exit_bad_input;
}

/// `words` is the subcommand and its arguments, with argv's null after them. Returns only by throwing.
[[noreturn]] void become(std::span<char*> words) {
  std::string program = std::filesystem::canonical("/proc/self/exe").replace_filename("tidemark-").concat(words[0]);
  words[0] = program.data();
  execv(words[0], words.data());
  const int error = errno;
  throw std::system_error{error, std::generic_category(), "cannot start " + tidemark::quote(program)};
}

int run(std::span<char*> words) {
  if (words.empty()) return refuse("name a subcommand");
  const std::string_view first = words[0];
  if (first == "--help" || first == "-h") {
    print_usage(stdout);
    return 0;
  }
  if (first == "--version") {
    fmt::print("tidemark {}\n", tidemark::version());
    return 0;
  }
  if (std::ranges::find(subcommands, first, &Subcommand::name) == subcommands.end()) {
    return refuse(tidemark::quote(first) + " is not a subcommand");
  }
  become(words);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tidemark: %s\n", error.what());
    return exit_failure;
  }
}

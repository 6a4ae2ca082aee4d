// `tidemark SUBCOMMAND` reads recordings itself. For anything else it becomes the program tidemark-SUBCOMMAND that lies
// beside it, so that this one needs no more than the profiler.

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>
#include <vector>

#include <fmt/format.h>
#include <unistd.h>

#include "tidemark/error.hpp"
#include "tidemark/error_message.hpp"
#include "tidemark/output_file.hpp"
#include "tidemark/profiler.hpp"
#include "tidemark/units.hpp"

#include "cli/output.hpp"
#include "cli/subcommands.hpp"

namespace tidemark::command {
namespace {

/// Returns only by throwing.
ExitStatus exec_sibling(Words words) {
  std::string program = std::filesystem::canonical("/proc/self/exe").replace_filename("tidemark-").concat(words[0]);
  std::vector<char*> arguments{program.data()};
  arguments.insert(arguments.end(), words.begin() + 1, words.end());
  arguments.push_back(nullptr);
  execv(program.c_str(), arguments.data());
  const int error = errno;
  throw std::system_error{error, std::generic_category(), "cannot start " + quote(program)};
}

struct Subcommand {
  std::string_view name;
  std::string_view summary;
  ExitStatus (*run)(Words);
};

constexpr std::array subcommands{
    Subcommand{"run", "watch the GPU memory of any command, unchanged", run_main},
    Subcommand{"view", "explore a running program or a recording in a window", exec_sibling},
    Subcommand{"top", "watch a running program in the terminal", top_main},
    Subcommand{"kernels", "switch the tracing of kernels on or off in a running program", kernels_main},
    Subcommand{"report", "name the lines behind a peak, a leak, an OOM or a slow copy", report_main},
    Subcommand{"diff", "compare two recordings", diff_main},
    Subcommand{"check", "fail if a recording has too high a peak, or a leak", check_main},
    Subcommand{"export", "write a recording for Perfetto, memory_viz or replay", export_main},
    Subcommand{"replay", "run an allocation trace through the allocator", exec_sibling},
    Subcommand{"demo", "train a small network", exec_sibling},
};

void print_usage(std::FILE* to) {
  fmt::print(to, "usage: tidemark SUBCOMMAND [ARGUMENTS]\n       tidemark --help | --version\n\n");
  for (const Subcommand& subcommand : subcommands) fmt::print(to, "  {:<10}{}\n", subcommand.name, subcommand.summary);
  fmt::print(to, "\nEach subcommand explains itself with --help.\n");
}

ExitStatus refuse(std::string_view problem) {
  fmt::print(stderr, "tidemark: {}\n\n", problem);
  print_usage(stderr);
  return bad_input;
}

ExitStatus dispatch(Words words) {
  if (words.empty()) return refuse("name a subcommand");
  const std::string_view first = words[0];
  if (first == "--help" || first == "-h") {
    print_usage(stdout);
    return success;
  }
  if (first == "--version") {
    fmt::print("tidemark {}\n", version());
    return success;
  }
  const auto* const subcommand = std::ranges::find(subcommands, first, &Subcommand::name);
  if (subcommand == subcommands.end()) return refuse(quote(first) + " is not a subcommand");
  // Under `run`, standard output is the command's own business.
  if (subcommand->run != run_main && is_recording("/dev/stdout")) {
    throw InvalidInput{"standard output goes to a recording: choose another output"};
  }
  return subcommand->run(words);
}

ExitStatus run_and_explain(Words words) noexcept {
  const auto fail = [words](ExitStatus status, const std::exception& error) {
    std::fprintf(stderr, "tidemark %s: %s\n", words.empty() ? "" : words[0], error_message(error));
    return status;
  };
  try {
    const ExitStatus status = dispatch(words);
    flush(stdout, "standard output");
    return status;
  } catch (const InvalidInput& error) {
    return fail(bad_input, error);
  } catch (const std::system_error& error) {
    // fmt does not know which file it has failed to write.
    if (std::ferror(stdout) == 0) return fail(failure, error);
    return fail(failure, std::system_error{error.code(), "cannot write to standard output"});
  } catch (const std::exception& error) {
    return fail(failure, error);
  }
}

}  // namespace
}  // namespace tidemark::command

int main(int argc, char** argv) { return tidemark::command::run_and_explain({argv + 1, argv + argc}); }

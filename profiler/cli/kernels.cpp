// `tidemark kernels on|off`. It asks over the attach socket, and reads the answer from the program's metrics.

#include <list>
#include <thread>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/recording/attach.hpp"
#include "tidemark/recording/kernel_figures.hpp"
#include "tidemark/recording/source.hpp"
#include "tidemark/units.hpp"

#include "analysis/report/wording.hpp"
#include "cli/subcommands.hpp"

namespace tidemark::command {

using namespace recording;

namespace {

/// Loading CUPTI into a large program takes seconds.
constexpr std::chrono::seconds switch_timeout{20};

/// A `tidemark run` stands for all of its processes.
std::vector<std::string> programs_of(const std::string& target) {
  std::vector<std::string> members;
  for (const Running& program : list_running()) {
    if (program.launcher != 0 && std::to_string(program.launcher) == target) members.push_back(program.socket);
  }
  return members.empty() ? std::vector{target} : members;
}

/// Empty if the program has done as it was asked.
std::string await_switch(const Source& program, Tracing wanted, std::chrono::steady_clock::time_point deadline) {
  while (true) {
    const bool has_gone = program.status().state == Source::State::finished;
    const std::optional<Tracing> state = kernel_tracing(*program.history().latest());
    if (state == wanted || (state == Tracing::unavailable && wanted == Tracing::off)) return {};
    if (state == Tracing::unavailable) return "it cannot trace kernels, and has said why on its standard error";
    if (has_gone) return "it has ended";
    if (std::chrono::steady_clock::now() > deadline) {
      return fmt::format("it has not switched in {} s", switch_timeout.count());
    }
    std::this_thread::sleep_for(std::chrono::milliseconds{50});
  }
}

}  // namespace

ExitStatus run_kernels(const KernelsArguments& arguments) {
  const Tracing wanted = arguments.state == "on" ? Tracing::on : Tracing::off;
  // All are reached before any is asked, and all are asked before any is waited for, so that ranks switch together.
  std::list<Source> programs;
  for (const std::string& target : arguments.targets) {
    for (const std::string& program : programs_of(target)) programs.emplace_back(program);
  }
  for (const Source& program : programs) {
    if (program.is_file()) throw InvalidInput{quote(program.name()) + " is a recording, not a running program"};
  }
  for (const Source& program : programs) {
    program.request(wanted == Tracing::on ? kernels_on_request : kernels_off_request);
  }

  ExitStatus status = success;
  const auto deadline = std::chrono::steady_clock::now() + switch_timeout;
  for (const Source& program : programs) {
    const std::string problem = await_switch(program, wanted, deadline);
    const Process process = program.history().latest()->process();
    const std::string name = printable(process.id != 0 ? describe_program(process) : program.name());
    if (problem.empty()) {
      fmt::print("Tracing of kernels is {} in {}\n", arguments.state, name);
    } else {
      fmt::print(stderr, "tidemark kernels: {}: {}\n", name, problem);
      status = failure;
    }
  }
  return status;
}

}  // namespace tidemark::command

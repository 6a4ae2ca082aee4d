#include "cli/run/child.hpp"

#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tidemark/units.hpp"

#include "cli/run/channel.hpp"

namespace tidemark::launcher {
namespace {

CannotStart explain_failure(const std::filesystem::path& program, int error) {
  std::string cause = std::generic_category().message(error);
  std::error_code unknown;
  if (!program.has_parent_path()) {
    if (error == ENOENT) cause = "there is no such command in PATH";
  } else if (std::filesystem::is_directory(program, unknown)) {
    cause = "it is a folder";
  } else if (error == ENOENT && std::filesystem::exists(program, unknown)) {
    cause = "the interpreter that it names is missing";
  }
  return {fmt::format("cannot start {}: {}", quote(program.native()), cause), error == ENOENT ? 127 : 126};
}

pid_t start_command(std::span<char*> command, std::vector<std::string> environment, const BlockedSignals& signals) {
  std::vector<char*> variables;
  variables.reserve(environment.size() + 1);
  for (std::string& variable : environment) variables.push_back(variable.data());
  variables.push_back(nullptr);

  const pid_t launcher = getpid();
  Channel failure;
  const pid_t child = failure.fork();
  if (child == 0) {
    // SIGKILL cannot be passed on, and whoever sends it does not want the command to keep the GPU.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != launcher) _exit(1);
    signals.restore();
    execvpe(command[0], command.data(), variables.data());
    failure.send(errno);
    _exit(1);
  }
  if (const std::optional<int> error = failure.receive<int>()) {
    waitpid(child, nullptr, 0);
    throw explain_failure(command[0], *error);
  }
  return child;
}

/// Drops the launcher's copies of standard input and output, so that a pipe's other end sees when the command closes
/// it.
void release_streams() {
  const events::Descriptor nothing{open("/dev/null", O_RDWR | O_CLOEXEC)};
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO}) dup2(nothing.get(), stream);
}

/// Whether a shell has given the terminal to a job that is headed by the launcher, and is waiting for that.
bool heads_foreground_job() { return tcgetpgrp(STDERR_FILENO) == getpid(); }

}  // namespace

Child::Child(std::span<char*> command, std::vector<std::string> environment, const BlockedSignals& signals)
    : process_{start_command(command, std::move(environment), signals)}, probe_{command} {
  release_streams();
}

int Child::wait() {
  while (true) {
    const siginfo_t signal = BlockedSignals::take();
    if (signal.si_signo != SIGCHLD) pass_on(signal);
    if (const std::optional<int> status = note_changes()) return *status;
    // Stop along with the command only under job control. A command that was stopped by its own process id will be
    // continued by that id too, which would leave the launcher stopped.
    if (stopped_by_ != 0 && (job_stops_ || heads_foreground_job()))
      BlockedSignals::raise_default(std::exchange(stopped_by_, 0));
  }
}

void Child::pass_on(const siginfo_t& signal) {
  const int number = signal.si_signo;
  if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU) job_stops_ = true;
  if (number == SIGCONT) job_stops_ = false;

  const bool command_has_it = probe_.has_received(signal) && getpgid(process_) == getpgrp();
  // The command may signal its parent, and a write to a closed pipe signals the writer.
  if (!command_has_it && signal.si_pid != process_ && signal.si_pid != getpid()) kill(process_, number);
}

std::optional<int> Child::note_changes() {
  for (int status = 0; waitpid(process_, &status, WNOHANG | WUNTRACED | WCONTINUED) > 0;) {
    if (WIFEXITED(status) || WIFSIGNALED(status)) return status;
    stopped_by_ = WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
  }
  return std::nullopt;
}

}  // namespace tidemark::launcher

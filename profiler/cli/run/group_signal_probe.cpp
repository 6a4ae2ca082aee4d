#include "cli/run/group_signal_probe.hpp"

#include <algorithm>
#include <cerrno>
#include <cstring>

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace tidemark::launcher {
namespace {

/// The kernel signals a group's members one after another, so the helper's copy may be late.
constexpr timespec signal_timeout{.tv_nsec = 20'000'000};

/// If `pkill tidemark` or `pkill -f` matched the helper too, the signal would look like the group's and not be
/// forwarded.
void hide_process_name(std::span<char*> words) {
  prctl(PR_SET_NAME, "signal-witness");
  std::fill(program_invocation_name, words.back() + std::strlen(words.back()), '\0');
}

[[noreturn]] void answer_queries(const Channel& launcher) {
  while (const std::optional<siginfo_t> asked = launcher.receive<siginfo_t>()) {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, asked->si_signo);
    siginfo_t had{};
    launcher.send(TEMP_FAILURE_RETRY(sigtimedwait(&only, &had, &signal_timeout)) > 0 && had.si_pid == asked->si_pid);
  }
  _exit(0);
}

}  // namespace

GroupSignalProbe::GroupSignalProbe(std::span<char*> words) : process_{channel_.fork()} {
  if (process_ != 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) close(stream);
  hide_process_name(words);
  answer_queries(channel_);
}

GroupSignalProbe::~GroupSignalProbe() {
  kill(process_, SIGKILL);
  waitpid(process_, nullptr, 0);
}

bool GroupSignalProbe::has_received(const siginfo_t& signal) const {
  channel_.send(signal);
  // The whole group may have been stopped, before the question or since, and only the launcher continued.
  do {
    siginfo_t stop{};
    waitid(P_PID, static_cast<id_t>(process_), &stop, WSTOPPED | WNOHANG);
    if (stop.si_pid != 0) kill(process_, SIGCONT);
  } while (!channel_.is_ready_within(std::chrono::milliseconds{50}));
  return channel_.receive<bool>().value_or(false);
}

}  // namespace tidemark::launcher

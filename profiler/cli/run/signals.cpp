#include "cli/run/signals.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>

namespace tidemark::launcher {
namespace {

sigset_t all_signals() {
  sigset_t set;
  sigfillset(&set);
  return set;
}

sigset_t set_of(std::initializer_list<int> numbers) {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : numbers) sigaddset(&set, number);
  return set;
}

/// Returns what it replaces.
struct sigaction act_by_default(int number) {
  struct sigaction action{};
  struct sigaction before{};
  action.sa_handler = SIG_DFL;
  sigaction(number, &action, &before);
  return before;
}

}  // namespace

// While SIGCHLD is ignored, exit statuses are thrown away. Any other that is ignored still arrives, being blocked.
BlockedSignals::BlockedSignals() : on_child_{act_by_default(SIGCHLD)} {
  const sigset_t all = all_signals();
  pthread_sigmask(SIG_SETMASK, &all, &mask_);
}

siginfo_t BlockedSignals::take() {
  const sigset_t all = all_signals();
  siginfo_t signal{};
  while (sigwaitinfo(&all, &signal) < 0) {
  }
  return signal;
}

bool BlockedSignals::take_any_of(std::initializer_list<int> numbers) {
  const sigset_t wanted = set_of(numbers);
  const timespec at_once{};
  return sigtimedwait(&wanted, nullptr, &at_once) > 0;
}

void BlockedSignals::raise_default(int number) {
  act_by_default(number);
  std::raise(number);
  const sigset_t only = set_of({number});
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  pthread_sigmask(SIG_BLOCK, &only, nullptr);
}

void BlockedSignals::restore() const noexcept {
  sigaction(SIGCHLD, &on_child_, nullptr);
  pthread_sigmask(SIG_SETMASK, &mask_, nullptr);
}

int exit_like(int wait_status) {
  if (WIFEXITED(wait_status)) return WEXITSTATUS(wait_status);
  prctl(PR_SET_DUMPABLE, 0);  // a core of the launcher could take the place of the command's
  BlockedSignals::raise_default(WTERMSIG(wait_status));
  return 128 + WTERMSIG(wait_status);  // a container's first process cannot kill itself
}

}  // namespace tidemark::launcher

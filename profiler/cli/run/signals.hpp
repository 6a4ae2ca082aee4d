#pragma once

#include <csignal>
#include <initializer_list>

namespace tidemark::launcher {

/// Blocks every signal for good, so that the launcher takes them one at a time and installs no handler. Make it before
/// any thread. It remembers how signals stood, which is how the command must find them.
class BlockedSignals {
 public:
  BlockedSignals();

  /// Waits for the next.
  static siginfo_t take();
  /// Takes one of these if it has come, and returns whether it had.
  static bool take_any_of(std::initializer_list<int> numbers);
  /// Has the signal do to this process what it does by default. It returns if that was to stop, once continued.
  static void raise_default(int number);

  /// For the command, between fork and exec. Async-signal-safe.
  void restore() const noexcept;

 private:
  sigset_t mask_{};
  struct sigaction on_child_{};
};

/// Dies as a process did whose `wait_status` this is, or else returns the status to exit with.
int exit_like(int wait_status);

}  // namespace tidemark::launcher

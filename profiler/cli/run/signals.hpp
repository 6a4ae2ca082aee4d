#pragma once

#include <csignal>
#include <initializer_list>

namespace tidemark::launcher {

/// Blocks every signal permanently, so that the launcher takes them one at a time and installs no handler. Construct it
/// before any thread. It saves the original signal state, which the command must inherit.
class BlockedSignals {
 public:
  BlockedSignals();

  /// Waits for the next.
  static siginfo_t take();
  /// Consumes one of these signals if any is pending, and returns whether one was.
  static bool take_any_of(std::initializer_list<int> numbers);
  /// Raises the signal with its default action. If that stops the process, this returns once it is continued.
  static void raise_default(int number);

  /// For the command, between fork and exec. Async-signal-safe.
  void restore() const noexcept;

 private:
  sigset_t mask_{};
  struct sigaction on_child_{};
};

/// Ends as the process with this `wait_status` did: raises the signal that killed it, or else returns its exit status.
int exit_like(int wait_status);

}  // namespace tidemark::launcher

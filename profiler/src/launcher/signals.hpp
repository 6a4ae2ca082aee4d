#pragma once

#include <csignal>

namespace tidemark::launcher {

/// Blocks every signal for good, so that the launcher takes them one at a time and installs no handler. Make it before
/// any thread. It remembers how signals stood, which is how the command must find them.
class HeldSignals {
 public:
  HeldSignals();

  /// Waits for the next.
  static siginfo_t take();
  /// Takes any that asks a program to end, and returns whether there was one.
  static bool take_request_to_end();
  /// Has the signal do to this process what it does by default. It returns if that was to stop, once continued.
  static void suffer(int number);

  /// For the command, between fork and exec. Async-signal-safe.
  void restore() const noexcept;

 private:
  sigset_t mask_{};
  struct sigaction on_child_{};
};

/// Dies as a process did whose `wait_status` this is, or else returns the status to exit with.
int imitate_end(int wait_status);

}  // namespace tidemark::launcher

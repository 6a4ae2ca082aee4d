#pragma once

#include <csignal>
#include <span>

#include <sys/types.h>

#include "cli/run/channel.hpp"

namespace tidemark::launcher {

/// Tells a signal for the launcher alone, which must be passed on, from one for its whole process group, such as a
/// terminal's Ctrl-C or a shell's `kill %1`, which the command has had already. Nothing in a signal says which it is.
/// So this keeps one more process in the group, which blocks all signals, and asks whether that has had it too.
class GroupSignalProbe {
 public:
  /// All signals must be blocked. `words` are any of main's arguments that end where they do. Throws SystemError.
  explicit GroupSignalProbe(std::span<char*> words);
  GroupSignalProbe(const GroupSignalProbe&) = delete;
  GroupSignalProbe& operator=(const GroupSignalProbe&) = delete;
  ~GroupSignalProbe();

  /// Ask once about every signal.
  bool has_received(const siginfo_t& signal) const;

 private:
  Channel channel_;
  pid_t process_;
};

}  // namespace tidemark::launcher

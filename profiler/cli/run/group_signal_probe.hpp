#pragma once

#include <csignal>
#include <span>

#include <sys/types.h>

#include "cli/run/channel.hpp"

namespace tidemark::launcher {

/// Finds out whether a signal was sent to the launcher's whole process group, as by Ctrl-C or `kill %1`, or to the
/// launcher alone. The command already has the first sort, and only the second must be forwarded. A signal does not say
/// which it is, so this keeps a helper process in the group, with all signals blocked, and asks whether that received
/// it too.
class GroupSignalProbe {
 public:
  /// All signals must be blocked. `words` are any of main's arguments that end where they do. Throws SystemError.
  explicit GroupSignalProbe(std::span<char*> words);
  GroupSignalProbe(const GroupSignalProbe&) = delete;
  GroupSignalProbe& operator=(const GroupSignalProbe&) = delete;
  ~GroupSignalProbe();

  /// Whether the helper received this signal too. Call it exactly once for each signal, as it consumes the helper's
  /// copy.
  bool has_received(const siginfo_t& signal) const;

 private:
  Channel channel_;
  pid_t process_;
};

}  // namespace tidemark::launcher

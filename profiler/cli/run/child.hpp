#pragma once

#include <csignal>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <sys/types.h>

#include "tidemark/error.hpp"

#include "cli/run/group_signal_probe.hpp"
#include "cli/run/signals.hpp"

namespace tidemark::launcher {

class CannotStart : public Error {
 public:
  CannotStart(const std::string& message, int exit_status) : Error{message}, status{exit_status} {}

  int status;  ///< a shell's: 127 if there is no such command, and otherwise 126
};

/// The command, for which the launcher stands in. It stays in the launcher's process group, so that terminals,
/// pipelines and job control treat it as they would by itself. It is killed if the launcher is.
class Child {
 public:
  /// On the main thread. `command` is the end of main's arguments. Throws CannotStart or SystemError.
  Child(std::span<char*> command, std::vector<std::string> environment, const BlockedSignals& signals);

  /// Passes on signals, and stops when the command's job does, until the command ends. Returns its wait status.
  int wait();

 private:
  void pass_on(const siginfo_t& signal);
  /// Gives the wait status if it has ended.
  std::optional<int> note_changes();

  pid_t process_;
  GroupSignalProbe probe_;  ///< started after the command, so it has no signal that the command missed
  int stopped_by_ = 0;      ///< the signal, while the command is stopped
  bool job_stops_ = false;  ///< whether the launcher has been asked to stop, and not yet to continue
};

}  // namespace tidemark::launcher

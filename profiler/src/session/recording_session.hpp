#pragma once

#include <memory>
#include <optional>
#include <string>

#include "tidemark/fork.hpp"
#include "tidemark/profiler.hpp"

namespace tidemark::events {

class Output;

/// The recording and the attach socket that one Profiler has asked for. Those that an environment variable starts
/// belong to the process instead, and outlive the Profiler.
class RecordingSession {
 public:
  /// Throws InvalidInput for a bad option or environment variable. The message names the variable.
  explicit RecordingSession(const ProfilerOptions& options);
  RecordingSession(const RecordingSession&) = delete;
  RecordingSession& operator=(const RecordingSession&) = delete;
  ~RecordingSession();

  std::optional<std::string> socket_path() const { return birth_.is_current() ? socket_path_ : std::nullopt; }

 private:
  BirthProcess birth_;
  bool is_recording_ = false;
  std::weak_ptr<Output> file_;  // owned by the recorder, which drops a file that has failed
  std::optional<std::string> socket_path_;
};

}  // namespace tidemark::events

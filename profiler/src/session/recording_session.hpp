#pragma once

#include <memory>
#include <optional>
#include <string>

#include "tidemark/fork.hpp"
#include "tidemark/profiler.hpp"

namespace tidemark::events {

class Output;

/// One Profiler's share in recording and attaching. What a variable starts belongs to the process instead.
class RecordingSession {
 public:
  /// Throws InvalidInput, naming the variable if it was one.
  explicit RecordingSession(const ProfilerOptions& options);
  RecordingSession(const RecordingSession&) = delete;
  RecordingSession& operator=(const RecordingSession&) = delete;
  ~RecordingSession();

  std::optional<std::string> socket_path() const { return birth_.is_current() ? socket_path_ : std::nullopt; }

 private:
  BirthProcess birth_;
  bool is_recording_ = false;
  std::weak_ptr<Output> file_;  // the recorder owns it, and lets go of one that has failed
  std::optional<std::string> socket_path_;
};

}  // namespace tidemark::events

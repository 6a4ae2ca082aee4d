#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "tidemark/fork.hpp"

namespace tidemark {

/// A file of lines. Nothing is buffered, so a crash loses no finished call and a forked child has nothing to flush.
class LogFile {
 public:
  /// Appends to the file, creating it if need be. Throws InvalidInput if it cannot.
  LogFile(std::string path, bool with_stacks);
  LogFile(const LogFile&) = delete;
  LogFile& operator=(const LogFile&) = delete;
  ~LogFile();

  bool with_stacks() const noexcept { return with_stacks_; }
  /// False in a forked child, and once a write has failed.
  bool is_usable() const noexcept { return birth_.is_current() && !failed_.load(); }
  /// Thread-safe. The first failure sends a diagnostic, and ends the log.
  void append(std::string_view line);

 private:
  std::string path_;
  bool with_stacks_;
  BirthProcess birth_;
  int descriptor_;
  std::optional<CloseOnFork> close_on_fork_;
  std::mutex mutex_;  // a pipe would mix long lines
  std::atomic<bool> failed_ = false;
};

/// Has the process's calls logged while it lives. Calls that have begun by its end still get their lines.
class CallLog {
 public:
  /// Who named the file. Code outranks a variable.
  enum class Origin : std::uint8_t { variable, code };

  CallLog(std::string path, bool with_stacks, Origin origin);
  CallLog(const CallLog&) = delete;
  CallLog& operator=(const CallLog&) = delete;
  ~CallLog();

  /// Where a call that begins now is logged, or null.
  static std::shared_ptr<LogFile> current();

 private:
  std::shared_ptr<LogFile> file_;
};

}  // namespace tidemark

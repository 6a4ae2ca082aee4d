#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include <sys/types.h>

namespace tidemark::test {

/// The root of the build tree or the unpacked package, with bin/, libexec/tidemark/ and share/tidemark/ under it.
std::filesystem::path prefix();

std::string read_file(const std::filesystem::path& path);

/// A folder that is removed with everything in it.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path write(const std::string& name, std::string_view contents) const;

 private:
  std::filesystem::path path_;
};

/// Sets a variable while it lives.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value);
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable();

 private:
  const char* name_;
};

struct Outcome {
  int status = 0;  ///< the exit status, or 128 plus the signal
  std::string out;
  std::string err;
};

/// A child process, found on PATH, with its output captured. It is killed if nobody waits for it.
class Process {
 public:
  explicit Process(std::vector<std::string> command, std::string_view input = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  std::string out_so_far() const;
  std::string err_so_far() const;
  /// Before `wait`.
  void send(int signal) const;
  Outcome wait();

 private:
  TemporaryFolder folder_;
  pid_t pid_ = 0;
};

inline Outcome run(std::vector<std::string> command, std::string_view input = {}) {
  return Process{std::move(command), input}.wait();
}

}  // namespace tidemark::test

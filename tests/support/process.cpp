#include "support/process.hpp"

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace tidemark::test {

namespace fs = std::filesystem;

fs::path prefix() { return fs::canonical("/proc/self/exe").parent_path().parent_path().parent_path(); }

std::string read_file(const fs::path& path) {
  std::ostringstream contents;
  contents << std::ifstream{path, std::ios::binary}.rdbuf();
  return contents.str();
}

TemporaryFolder::TemporaryFolder() {
  std::string pattern = fs::temp_directory_path() / "tidemark-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::system_error{errno, std::generic_category(), pattern};
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path TemporaryFolder::write(const std::string& name, std::string_view contents) const {
  std::ofstream{path_ / name, std::ios::binary} << contents;
  return path_ / name;
}

// NOLINTBEGIN(concurrency-mt-unsafe): tests change variables before they start threads
ScopedVariable::ScopedVariable(const char* name, const char* value) : name_{name} { setenv(name, value, 1); }
ScopedVariable::~ScopedVariable() { unsetenv(name_); }
// NOLINTEND(concurrency-mt-unsafe)

Process::Process(std::vector<std::string> command, std::string_view input) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, folder_.write("in", input).c_str(), O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, folder_.write("out", "").c_str(), O_WRONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, folder_.write("err", "").c_str(), O_WRONLY, 0);

  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  const int error = posix_spawnp(&pid_, command.at(0).c_str(), &files, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) throw std::system_error{error, std::generic_category(), command[0]};
}

Process::~Process() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

std::string Process::out_so_far() const { return read_file(folder_.path() / "out"); }
std::string Process::err_so_far() const { return read_file(folder_.path() / "err"); }

void Process::send(int signal) const {
  if (pid_ != 0) kill(pid_, signal);
}

Outcome Process::wait() {
  int status = 0;
  waitpid(std::exchange(pid_, 0), &status, 0);
  return {.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
          .out = out_so_far(),
          .err = err_so_far()};
}

}  // namespace tidemark::test

#include "calls/call_log.hpp"

#include <cerrno>
#include <system_error>
#include <utility>
#include <vector>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include "tidemark/error.hpp"
#include "tidemark/output_file.hpp"
#include "tidemark/units.hpp"

#include "base/locks.hpp"
#include "calls/call.hpp"

namespace tidemark {
namespace {

// The last gets the lines. Guarded by table_mutex, under which no file is destroyed, as its CallLog still has it.
auto& files = *new std::vector<std::shared_ptr<LogFile>>;

std::string reason(int error) { return std::generic_category().message(error); }

int open_to_append(const std::string& path) {
  refuse_to_overwrite_recording(path);
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (descriptor < 0) {
    const int error = errno;
    throw InvalidInput{fmt::format("cannot open the call log {}: {}", quote(path), reason(error))};
  }
  // Other logs may share the file, but a recorder, which needs the lock to itself, cannot take it while it is empty.
  flock(descriptor, LOCK_SH | LOCK_NB);
  return descriptor;
}

/// Returns errno, or 0 if all went well.
int write_all(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(descriptor, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

}  // namespace

LogFile::LogFile(std::string path, bool with_stacks)
    : path_{std::move(path)},
      with_stacks_{with_stacks},
      descriptor_{open_to_append(path_)},
      close_on_fork_{descriptor_} {}

LogFile::~LogFile() {
  close_on_fork_.reset();
  if (birth_.is_current()) close(descriptor_);
}

void LogFile::append(std::string_view line) {
  if (!birth_.is_current()) return;  // the call was under way at the fork
  std::unique_lock lock{mutex_};
  const int error = failed_ ? 0 : write_all(descriptor_, line);
  if (error == 0) return;
  failed_ = true;
  lock.unlock();
  diagnose(fmt::format("the call log {} ends here: {}", quote(path_), reason(error)));
}

CallLog::CallLog(std::string path, bool with_stacks, Origin origin)
    : file_{std::make_shared<LogFile>(std::move(path), with_stacks)} {
  const std::scoped_lock lock{table_mutex};
  files.insert(origin == Origin::code ? files.end() : files.begin(), file_);
  set_logging(true);
}

CallLog::~CallLog() {
  const std::scoped_lock lock{table_mutex};
  std::erase(files, file_);
  set_logging(!files.empty());
}

std::shared_ptr<LogFile> CallLog::current() {
  const std::scoped_lock lock{table_mutex};
  std::erase_if(files, [](const auto& file) { return !file->is_usable(); });
  set_logging(!files.empty());
  return files.empty() ? nullptr : files.back();
}

}  // namespace tidemark

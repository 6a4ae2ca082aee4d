#include "tidemark/output_file.hpp"

#include <cerrno>
#include <fstream>
#include <optional>
#include <random>
#include <string>
#include <system_error>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

#include "format/framing.hpp"

namespace tidemark {
namespace {

namespace fs = std::filesystem;

int checked_call(int result) {
  if (result < 0) throw std::system_error{errno, std::generic_category()};
  return result;
}

/// The absolute path at which writing to `path` would find or create a file. Unlike `canonical`, it follows a link to a
/// file that does not exist yet.
fs::path destination_of(fs::path path, std::error_code& error) {
  constexpr int max_links = 40;  // as in Linux
  for (int links = 0; links < max_links && fs::is_symlink(path, error); ++links) {
    path = path.parent_path() / fs::read_symlink(path, error);
  }
  return fs::weakly_canonical(fs::absolute(path, error), error);
}

std::optional<int> standard_stream_to(const struct stat& file) {
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    struct stat other{};
    if (fstat(stream, &other) == 0 && other.st_dev == file.st_dev && other.st_ino == file.st_ino) return stream;
  }
  return std::nullopt;
}

fs::path draft_name_beside(const fs::path& target) {
  return target.parent_path() / fmt::format(".tidemark-{:08x}.partial", std::random_device{}());
}

}  // namespace

bool is_recording(const fs::path& path) {
  // Reading from a pipe or a terminal would wait.
  if (std::error_code missing; !fs::is_regular_file(path, missing)) return false;
  std::string start(recording::stream_signature.size(), '\0');
  std::ifstream{path, std::ios::binary}.read(start.data(), std::ssize(start));
  return start == recording::stream_signature;
}

bool is_being_recorded(const fs::path& path) {
  if (std::error_code missing; !fs::is_regular_file(path, missing)) return false;
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  const bool is_locked = flock(file, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  close(file);
  return is_locked;
}

void refuse_to_overwrite_recording(const fs::path& output) {
  if (is_recording(output)) throw InvalidInput{quote(output.native()) + " is a recording: choose another output"};
}

bool is_same_file(const fs::path& one, const fs::path& other) {
  std::error_code error;
  if (fs::exists(one, error)) return fs::is_regular_file(one, error) && fs::equivalent(one, other, error);
  const fs::path destination = destination_of(one, error);
  return !destination.empty() && destination == destination_of(other, error);
}

OutputFile::OutputFile(const fs::path& path) {
  refuse_to_overwrite_recording(path);
  struct stat earlier{};
  const bool exists = stat(path.c_str(), &earlier) == 0;
  if (!exists && (errno != ENOENT || !path.has_filename())) throw std::system_error{errno, std::generic_category()};

  int descriptor = -1;
  if (const std::optional<int> shared = exists ? standard_stream_to(earlier) : std::nullopt) {
    // It shares the stream's position, so neither overwrites the other.
    descriptor = checked_call(fcntl(*shared, F_DUPFD_CLOEXEC, 0));
  } else if (exists && (!S_ISREG(earlier.st_mode) || earlier.st_nlink == 0)) {
    // A file with no links, reached through /dev/fd, has no name to rename a draft to.
    descriptor = checked_call(open(path.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC | O_NOCTTY));
  } else {
    // Renaming would replace even a file that is read-only.
    if (exists) checked_call(faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS));
    std::error_code error;
    target_ = destination_of(path, error);
    if (error) throw std::system_error{error};
    descriptor = checked_call(open_draft());
    if (exists) fchmod(descriptor, earlier.st_mode & ACCESSPERMS);
  }

  stream_.reset(fdopen(descriptor, "w"));
  if (stream_ != nullptr) return;
  const int error = errno;
  close(descriptor);
  if (!draft_.empty()) unlink(draft_.c_str());
  throw std::system_error{error, std::generic_category()};
}

OutputFile::~OutputFile() {
  if (!draft_.empty()) unlink(draft_.c_str());
}

/// A draft with no name leaves nothing behind if the process is killed. Some file systems, such as NFS, have none.
int OutputFile::open_draft() {
  const int unnamed = open(target_.parent_path().c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
  if (unnamed >= 0 || errno != EOPNOTSUPP) return unnamed;
  draft_ = draft_name_beside(target_);
  return open(draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

void OutputFile::commit() {
  if (std::fflush(stream()) != 0 || std::ferror(stream()) != 0) throw std::system_error{errno, std::generic_category()};
  if (!target_.empty()) replace_target();
}

void OutputFile::replace_target() {
  const int descriptor = fileno(stream());
  checked_call(fsync(descriptor));
  refuse_to_overwrite_recording(target_);
  if (draft_.empty()) {
    const fs::path name = draft_name_beside(target_);
    const std::string unnamed = fmt::format("/proc/self/fd/{}", descriptor);
    checked_call(linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW));
    draft_ = name;
  }
  checked_call(std::rename(draft_.c_str(), target_.c_str()));
  draft_.clear();
}

}  // namespace tidemark

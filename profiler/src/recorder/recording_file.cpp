#include "recorder/recording_file.hpp"

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <utility>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tidemark/units.hpp"

namespace tidemark::events {
namespace {

struct stat status_of(const Descriptor& file) {
  struct stat status{};
  require_success(fstat(file.get(), &status));
  return status;
}

/// Of any version, even if it was cut short within its header.
bool is_empty_or_recording(const std::filesystem::path& path) {
  std::array<char, 8> magic{};
  std::ifstream file{path, std::ios::binary};
  file.read(magic.data(), magic.size());
  const std::string_view start{magic.data(), static_cast<std::size_t>(file.gcount())};
  return file.is_open() && recording::stream_header().starts_with(start);
}

/// The file lock tells a child that inherited the variable that the file is in use. On a file system with no locks,
/// recording goes ahead unlocked.
void lock_recording(const Descriptor& file, const std::filesystem::path& path) {
  if (flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw RecordingInUse{
        fmt::format("cannot record to {}: it is being written already; with %p in the name, each process has its own",
                    quote(path.string()))};
  }
  if (!is_empty_or_recording(path)) throw SystemError{"it exists, and is not a recording"};
}

}  // namespace

std::size_t RecordingFile::checked_limit(std::size_t bytes) {
  if (bytes >= min_limit) return bytes;
  throw InvalidInput{
      fmt::format("a recording's limit is at least {}, not {}", format_size(min_limit), format_size(bytes))};
}

void RecordingFile::check_path(const std::filesystem::path& path) {
  try {
    if (std::error_code unknown; std::filesystem::exists(path, unknown)) {
      if (!std::filesystem::is_regular_file(path, unknown)) throw SystemError{"it is not an ordinary file"};
      lock_recording(Descriptor{open(path.c_str(), O_WRONLY | O_CLOEXEC)}, path);
    }
    std::string successor = path.string() + ".XXXXXX";
    const Descriptor trial{mkostemp(successor.data(), O_CLOEXEC)};
    unlink(successor.c_str());
  } catch (const SystemError& error) {
    throw InvalidInput{fmt::format("cannot record to {}: {}", quote(path.string()), error.what())};
  }
}

RecordingFile::RecordingFile(const std::string& path, std::optional<std::size_t> limit, bool stacks)
    : Output{stacks}, path_{path}, limit_{limit} {
  try {
    // A pipe must not be waited for.
    file_ = std::make_unique<Part>(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666));
    const mode_t mode = status_of(file_->descriptor).st_mode;
    if (S_ISREG(mode)) {
      take_over();
    } else if (!S_ISCHR(mode)) {
      // A pipe would end the recording the first time that it was full, and a disk would be overwritten.
      throw SystemError{"it is not an ordinary file"};
    } else if (limit) {
      throw SystemError{"only an ordinary file can be held to a size"};
    }
  } catch (const SystemError& error) {
    throw InvalidInput{fmt::format("cannot record to {}: {}", quote(path), error.what())};
  }
}

RecordingFile::~RecordingFile() { drop_successor(); }

void RecordingFile::take_over() {
  lock_recording(file_->descriptor, path_);
  std::error_code error;
  path_ = std::filesystem::canonical(path_, error);  // the program may change its folder
  if (error) throw SystemError{error.message()};
  require_success(ftruncate(file_->descriptor.get(), 0));
}

void RecordingFile::Part::append(std::string_view bytes) {
  for (std::string_view rest : {size == 0 ? recording::stream_header() : "", bytes}) {
    while (!rest.empty()) {
      const ssize_t written = ::write(descriptor.get(), rest.data(), rest.size());
      require_success(written);
      rest.remove_prefix(static_cast<std::size_t>(written));
      size += static_cast<std::size_t>(written);
    }
  }
}

bool RecordingFile::needs_successor() const { return limit_ && successor_ == nullptr && file_->size >= *limit_ / 2; }

bool RecordingFile::wants_checkpoint() const {
  // A heap that is too large for the limit would otherwise be described again and again.
  return !is_following() || (needs_successor() && event_bytes_ >= checkpoint_bytes_ / 2);
}

void RecordingFile::start_successor() {
  successor_path_ = path_.string() + ".XXXXXX";
  successor_ = std::make_unique<Part>(mkostemp(successor_path_.data(), O_CLOEXEC));
  fchmod(successor_->descriptor.get(), status_of(file_->descriptor).st_mode & ACCESSPERMS);
  flock(successor_->descriptor.get(), LOCK_EX | LOCK_NB);
}

void RecordingFile::drop_successor() noexcept {
  if (std::exchange(successor_, nullptr) != nullptr) unlink(successor_path_.c_str());
}

void RecordingFile::put(const recording::Chunk& chunk) {
  const bool is_events = chunk.kind == recording::ChunkKind::events;
  try {
    if (chunk.kind == recording::ChunkKind::checkpoint_start) {
      checkpoint_bytes_ = event_bytes_ = 0;
      if (needs_successor()) start_successor();
    }
    (is_events ? event_bytes_ : checkpoint_bytes_) += chunk.bytes.size();
    if (successor_ == nullptr) return file_->append(chunk.bytes);

    successor_->append(chunk.bytes);
    file_->is_full = file_->is_full || file_->size + chunk.bytes.size() > limit_;
    if (!file_->is_full) return file_->append(chunk.bytes);
    // The successor cannot be read until its checkpoint is whole.
    if (!is_events && !chunk.closes) return;
    require_success(std::rename(successor_path_.c_str(), path_.c_str()));
    file_ = std::move(successor_);
  } catch (const SystemError& error) {
    close();
    drop_successor();
    diagnose(fmt::format("the recording {} ends here: {}", quote(path_.string()), error.what()));
  }
}

}  // namespace tidemark::events

#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>

#include "tidemark/api.hpp"

// The rules that every output follows: it never replaces a recording, and it replaces anything else whole or not at
// all.
namespace tidemark {

/// Whether `path` leads to a regular file that begins as a recording of any version does.
TIDEMARK_API bool is_recording(const std::filesystem::path& path);

/// Whether a recorder has the file open. On a file system that has no locks, it is always false.
TIDEMARK_API bool is_being_recorded(const std::filesystem::path& path);

/// Throws InvalidInput if `output` is a recording. One word left out of a command makes an input its output, and a run
/// cannot always be made again.
TIDEMARK_API void refuse_to_overwrite_recording(const std::filesystem::path& output);

/// Whether both paths lead to one regular file, by any links, or will once that has been created.
TIDEMARK_API bool is_same_file(const std::filesystem::path& one, const std::filesystem::path& other);

/// A file that is written as a draft in the same folder, and takes the place of `path` only on `commit`. Until then an
/// earlier file stays as it was. Symbolic links are followed, and an earlier file's permissions are kept.
///
/// A device, a pipe, and the file that standard output or standard error goes to, are written directly.
class TIDEMARK_API OutputFile {
 public:
  /// Throws InvalidInput if `path` is a recording, and std::system_error if it cannot be written.
  explicit OutputFile(const std::filesystem::path& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  /// Discards a draft that was not committed.
  ~OutputFile();

  /// Errors in writing to it need not be checked, as `commit` reports them.
  std::FILE* stream() const noexcept { return stream_.get(); }

  /// Throws std::system_error if any bytes were lost, and InvalidInput if a recording has appeared at the path.
  void commit();

 private:
  struct Close {
    void operator()(std::FILE* file) const noexcept { std::fclose(file); }
  };

  int open_draft();
  void replace_target();

  std::filesystem::path target_;  ///< empty if the output is written directly
  std::filesystem::path draft_;   ///< empty while the draft has no name
  std::unique_ptr<std::FILE, Close> stream_;
};

}  // namespace tidemark

#pragma once

#include <filesystem>
#include <system_error>

namespace tidemark {

/// Removes an output that could not be finished, as it might pass for a whole one. A link or a device is not ours to
/// remove, and stays.
inline void discard_partial(const std::filesystem::path& file) {
  std::error_code ignored;
  if (is_regular_file(symlink_status(file, ignored))) std::filesystem::remove(file, ignored);
}

}  // namespace tidemark

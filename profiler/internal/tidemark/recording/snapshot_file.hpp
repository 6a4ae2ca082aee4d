#pragma once

#include <filesystem>

// Part of tidemark::reading.
namespace tidemark::recording {

/// Whether `path` leads to a regular file that begins as a pickle does, which a Source would read as one of PyTorch's
/// memory snapshots. Throws InvalidInput, with the cause but not the name, for a file that is often mistaken for one,
/// such as a checkpoint or an archive.
bool is_snapshot_file(const std::filesystem::path& path);

}  // namespace tidemark::recording

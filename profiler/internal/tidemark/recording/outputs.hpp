#pragma once

#include <filesystem>

// Part of tidemark::reading.
namespace tidemark::recording {

/// For a tool that is about to replace a file: throws InvalidInput if that is a recording. One word left out of a
/// command makes an input its output, and a run cannot always be made again.
void refuse_to_replace_recording(const std::filesystem::path& output);

}  // namespace tidemark::recording

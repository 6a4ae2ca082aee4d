#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "tidemark/api.hpp"
#include "tidemark/error.hpp"

#include "base/system.hpp"
#include "recorder/output.hpp"

namespace tidemark::events {

/// Thrown when the file is already being written as a recording.
class RecordingInUse : public InvalidInput {
 public:
  using InvalidInput::InvalidInput;
};

/// An output that writes a recording file. Writes are unbuffered, so the file can be read at any moment. The first
/// failed write sends a diagnostic and closes the file.
///
/// A size limit is kept by rotation. At the first checkpoint past half of the limit, a *successor* file is started
/// beside this one, and both get the same chunks. When this file is full, the successor is renamed over it. Nothing is
/// ever copied or rewritten in place.
class RecordingFile final : public Output {
 public:
  static constexpr std::size_t min_limit = std::size_t{1} << 20;

  /// Opens and truncates the file. Throws InvalidInput, having changed nothing, if the file cannot be written or holds
  /// something other than a recording.
  RecordingFile(const std::string& path, std::optional<std::size_t> limit, bool stacks);
  ~RecordingFile() override;

  /// Returns `bytes`, or throws InvalidInput if that is below `min_limit`.
  TIDEMARK_API static std::size_t checked_limit(std::size_t bytes);
  /// Throws InvalidInput unless a recording with a limit could be started at `path`. It changes nothing.
  TIDEMARK_API static void check_path(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  bool wants_checkpoint() const override;

 private:
  struct Part {
    explicit Part(int number) : descriptor{number} {}
    void append(std::string_view bytes);

    Descriptor descriptor;
    std::size_t size = 0;
    bool is_full = false;
  };

  void take_over();
  void put(const recording::Chunk& chunk) override;
  bool needs_successor() const;
  void start_successor();
  void drop_successor() noexcept;

  std::filesystem::path path_;
  std::optional<std::size_t> limit_;
  std::unique_ptr<Part> file_;
  std::unique_ptr<Part> successor_;
  std::string successor_path_;
  std::size_t checkpoint_bytes_ = 0;  // the size of the latest checkpoint
  std::size_t event_bytes_ = 0;       // written since that checkpoint
};

}  // namespace tidemark::events

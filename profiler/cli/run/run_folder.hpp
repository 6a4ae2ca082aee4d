#pragma once

#include <filesystem>
#include <optional>

#include "base/system.hpp"
#include "session/messages.hpp"

namespace tidemark::launcher {

/// The run's folder and the socket in it, as base/run_names.hpp lays them out. Thread-safe.
class RunFolder {
 public:
  /// What the recordings in it are named after, when there is no `--record`.
  static constexpr const char* recording_name = "run.tidemark";

  /// First clears away those of launchers that were killed. Throws InvalidInput, naming the place and the cause.
  RunFolder();
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;
  ~RunFolder() { remove(); }

  const std::filesystem::path& path() const { return path_; }
  /// It is listening, and does not block.
  int socket() const { return socket_.get(); }

  /// Lets the tools find a process by the launcher's id, until `unpublish`.
  void publish(const run::Handshake& member) const;
  void unpublish(const run::Handshake& member) const;
  bool holds(const std::filesystem::path& file) const;
  /// Deletes it if it is in this folder, which frees the name.
  void discard(const std::filesystem::path& recording) const;
  void remove() const noexcept;

 private:
  std::filesystem::path entry_of(const run::Handshake& member) const;

  events::Descriptor socket_;
  std::filesystem::path path_;
  std::optional<events::Descriptor> lock_;
};

/// Deletes the socket that a process leaves when it is killed. It may wait half a second for the process to let go.
void clear_up_after(const run::Handshake& member);

}  // namespace tidemark::launcher

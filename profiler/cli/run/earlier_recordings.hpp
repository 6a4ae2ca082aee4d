#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <optional>

namespace tidemark::launcher {

/// The recordings that earlier runs have left under the names of this run's. They are renamed to NAME.old before the
/// command starts, so that none can pass for this run's, however it ends. One is deleted only once this run has
/// recorded some work under its name. Thread-safe.
class EarlierRecordings {
 public:
  /// `record` is the absolute path that was asked for, if any. Throws InvalidInput if a recording cannot be renamed.
  explicit EarlierRecordings(const std::optional<std::filesystem::path>& record);
  EarlierRecordings(const EarlierRecordings&) = delete;
  EarlierRecordings& operator=(const EarlierRecordings&) = delete;
  ~EarlierRecordings() { announce(); }

  /// Deletes the one that had this canonical path.
  void supersede(const std::filesystem::path& recording);
  /// Says on standard error where the rest are, once. They are then kept for good.
  void announce() noexcept;

 private:
  void set_aside(const std::filesystem::path& recording);

  std::mutex mutex_;
  std::map<std::filesystem::path, std::filesystem::path> renamed_;  ///< from the old path to the new
};

}  // namespace tidemark::launcher

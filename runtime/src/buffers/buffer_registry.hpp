#pragma once

#include <mutex>

#include "tidemark/events/buffer_reporter.hpp"

namespace tidemark::detail {

class BufferState;

/// An intrusive list of all of one runtime's buffers, so that a snapshot can report those created before the recording
/// began. Its lock is taken after a buffer's.
class BufferRegistry {
 public:
  /// The list node that each buffer embeds.
  struct Entry {
    BufferState* buffer = nullptr;
    Entry* before = nullptr;  ///< null while the entry is not in a list
    Entry* after = nullptr;
  };

  BufferRegistry() = default;
  BufferRegistry(const BufferRegistry&) = delete;
  BufferRegistry& operator=(const BufferRegistry&) = delete;

  void add(Entry& entry) noexcept;
  /// Does nothing if the entry is not in the list.
  void remove(Entry& entry) noexcept;

  /// Reports each buffer for which `is_missing` is true. Returns false if the call must be repeated, because a buffer
  /// was locked or there were too many for one call.
  bool report(const events::BufferReporter::IsMissing& is_missing);

 private:
  std::mutex mutex_;
  Entry ends_{nullptr, &ends_, &ends_};
};

}  // namespace tidemark::detail

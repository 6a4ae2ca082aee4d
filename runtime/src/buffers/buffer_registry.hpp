#pragma once

#include <mutex>

#include "tidemark/events/buffer_reporter.hpp"

namespace tidemark::detail {

class BufferState;

/// All of one runtime's buffers, for those who begin to watch after they were made. Its lock is taken after a buffer's.
class BufferRegistry {
 public:
  /// A buffer's place on a roster.
  struct Entry {
    BufferState* buffer = nullptr;
    Entry* before = nullptr;  ///< null while it is on none
    Entry* after = nullptr;
  };

  BufferRegistry() = default;
  BufferRegistry(const BufferRegistry&) = delete;
  BufferRegistry& operator=(const BufferRegistry&) = delete;

  void add(Entry& entry) noexcept;
  /// Harmless if it is not here.
  void remove(Entry& entry) noexcept;

  /// Has each buffer that is missing report itself. False if one was busy, or if there were too many for one call.
  bool report(const events::BufferReporter::IsMissing& is_missing);

 private:
  std::mutex mutex_;
  Entry ends_{nullptr, &ends_, &ends_};
};

}  // namespace tidemark::detail

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "tidemark/events/buffer_reporter.hpp"
#include "tidemark/events/heap_reporter.hpp"
#include "tidemark/fork.hpp"

namespace tidemark::events {

/// How to get a snapshot from a reporter. It has one of the two functions until the reporter goes, and then neither.
struct SnapshotProvider {
  std::uint32_t id;
  HeapInfo info;
  std::function<HeapSnapshot()> heap;
  std::function<bool(const BufferReporter::IsMissing&)> buffers;

  /// Held while a function runs. Those take the allocator's locks, so only the reporter's destructor waits for this.
  std::mutex mutex;
  BirthProcess birth;
};

/// Keeps a witness on the process's list while it lives.
class Source {
 public:
  /// Unique in the process, and small.
  static std::uint32_t new_id() noexcept;
  /// Those of this process, the oldest first.
  static std::vector<std::shared_ptr<SnapshotProvider>> providers();

  explicit Source(std::shared_ptr<SnapshotProvider> provider);
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  /// Waits for a snapshot in progress.
  ~Source();

  bool is_inherited() const noexcept { return !provider_->birth.is_current(); }

 private:
  std::shared_ptr<SnapshotProvider> provider_;
};

}  // namespace tidemark::events

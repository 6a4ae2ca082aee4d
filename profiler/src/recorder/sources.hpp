#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "tidemark/events/buffer_reporter.hpp"
#include "tidemark/events/heap_reporter.hpp"
#include "tidemark/fork.hpp"

namespace tidemark::events {

/// The callback with which the recorder takes a snapshot of one reporter's state. Either `heap` or `buffers` is set, or
/// for a Backdater, `catch_up`. All are empty once the reporter has been destroyed.
struct SnapshotProvider {
  std::uint32_t id;
  HeapInfo info;
  std::function<HeapSnapshot()> heap;
  std::function<bool(const BufferReporter::IsMissing&)> buffers;
  std::function<void()> catch_up;

  /// Held while a callback runs. The callbacks take the allocator's locks, so only the reporter's destructor may wait
  /// for this mutex.
  std::mutex mutex;
  BirthProcess birth;
  std::atomic<std::size_t> limit = info.limit;  ///< the heap's, as it is now
};

/// Registers a SnapshotProvider with the process for as long as this object lives. Each reporter has one.
class Source {
 public:
  /// A small id that is unique in the process.
  static std::uint32_t new_id() noexcept;
  /// The providers registered in this process, oldest first.
  static std::vector<std::shared_ptr<SnapshotProvider>> providers();

  explicit Source(std::shared_ptr<SnapshotProvider> provider);
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  /// Waits for a snapshot in progress.
  ~Source();

  bool is_inherited() const noexcept { return !provider_->birth.is_current(); }
  void set_limit(std::size_t bytes) noexcept { provider_->limit = bytes; }

 private:
  std::shared_ptr<SnapshotProvider> provider_;
};

}  // namespace tidemark::events

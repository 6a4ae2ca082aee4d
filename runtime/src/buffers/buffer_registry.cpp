#include "buffers/buffer_registry.hpp"

#include "buffers/buffer_state.hpp"

namespace tidemark::detail {
namespace {

/// A snapshot's buffers pass through the recorder's queues, which they must not fill.
constexpr std::size_t buffers_per_snapshot = 50'000;

void link_before(BufferRegistry::Entry& next, BufferRegistry::Entry& entry) {
  entry.before = next.before;
  entry.after = &next;
  entry.before->after = next.before = &entry;
}

void unlink_entry(BufferRegistry::Entry& entry) {
  entry.before->after = entry.after;
  entry.after->before = entry.before;
  entry.before = entry.after = nullptr;
}

}  // namespace

void BufferRegistry::add(Entry& entry) noexcept {
  const std::scoped_lock lock{mutex_};
  link_before(ends_, entry);
}

void BufferRegistry::remove(Entry& entry) noexcept {
  const std::scoped_lock lock{mutex_};
  if (entry.before != nullptr) unlink_entry(entry);
}

bool BufferRegistry::report(const events::BufferReporter::IsMissing& is_missing) {
  const std::scoped_lock lock{mutex_};
  bool whole = true;
  std::size_t missing = 0;
  for (Entry* entry = ends_.after; entry != &ends_; entry = entry->after) {
    if (!is_missing(entry->buffer->id())) continue;
    if (++missing > buffers_per_snapshot) {
      // Rotate the list so that the next call starts here, with the buffers that this call did not reach.
      unlink_entry(ends_);
      link_before(*entry, ends_);
      return false;
    }
    if (!entry->buffer->try_report()) whole = false;
  }
  return whole;
}

}  // namespace tidemark::detail

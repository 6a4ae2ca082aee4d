#include "buffers/roster.hpp"

#include "buffers/buffer_state.hpp"

namespace tidemark::detail {

void Roster::add(Entry& entry) noexcept {
  const std::scoped_lock lock{mutex_};
  entry.before = ends_.before;
  entry.after = &ends_;
  entry.before->after = ends_.before = &entry;
}

void Roster::remove(Entry& entry) noexcept {
  const std::scoped_lock lock{mutex_};
  if (entry.before == nullptr) return;
  entry.before->after = entry.after;
  entry.after->before = entry.before;
  entry.before = entry.after = nullptr;
}

bool Roster::report(const events::BufferReporter::IsMissing& is_missing) {
  const std::scoped_lock lock{mutex_};
  bool whole = true;
  for (const Entry* entry = ends_.after; entry != &ends_; entry = entry->after) {
    if (is_missing(entry->buffer->id()) && !entry->buffer->try_report()) whole = false;
  }
  return whole;
}

}  // namespace tidemark::detail

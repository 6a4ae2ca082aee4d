#include "analysis/reader/chunk_log.hpp"

#include <algorithm>
#include <iterator>
#include <string>
#include <utility>

namespace tidemark::recording {
namespace {

std::size_t memory_of(const LogEntry& entry) {
  std::size_t bytes = sizeof entry;
  for (const LogEntry::Part& part : entry.parts) bytes += sizeof part + part.chunk.bytes.size();
  return bytes;
}

}  // namespace

LogEntry::Part ChunkLog::store(Chunk chunk, History::Reload reload) const {
  if (reload && bytes_ + chunk.bytes.size() > max_bytes_) std::string{}.swap(chunk.bytes);
  return {std::move(chunk), std::move(reload)};
}

bool ChunkLog::add(LogEntry entry) {
  entry.serial = next_serial_++;
  entry.events_before = event_count_;
  event_count_ += entry.event_count;
  if (entry.role != LogEntry::Role::events) checkpoints_.push_back({entry.when.begin, entry.serial});
  bytes_ += memory_of(entry);
  const bool may_forget = !entry.parts.front().reload;
  entries_.push_back(std::make_shared<const LogEntry>(std::move(entry)));

  const std::uint64_t oldest = entries_.front()->serial;
  while (may_forget && bytes_ > max_bytes_ && checkpoints_.size() > 1) {
    checkpoints_.pop_front();
    for (; entries_.front()->serial != checkpoints_.front().serial; entries_.pop_front()) {
      bytes_ -= memory_of(*entries_.front());
    }
  }
  return entries_.front()->serial != oldest;
}

Interval ChunkLog::extent() const noexcept {
  return entries_.empty() ? Interval{} : Interval{entries_.front()->when.begin, entries_.back()->when.end};
}

std::uint64_t ChunkLog::checkpoint_for(Time time) const noexcept {
  if (checkpoints_.empty()) return 0;
  const auto later = std::ranges::upper_bound(checkpoints_, time, {}, &Checkpoint::time);
  return (later == checkpoints_.begin() ? later : std::prev(later))->serial;
}

std::size_t ChunkLog::first_after(Time time) const noexcept {
  const auto later = std::ranges::upper_bound(entries_, time, {}, [](const auto& entry) { return entry->when.begin; });
  return static_cast<std::size_t>(later - entries_.begin());
}

LogEntries ChunkLog::entries(std::uint64_t from, Time until) const {
  if (entries_.empty() || from < entries_.front()->serial || from >= next_serial_) return {};
  const std::size_t first = from - entries_.front()->serial;
  const std::size_t end = std::max(first + 1, first_after(until));
  return {entries_.begin() + static_cast<std::ptrdiff_t>(first), entries_.begin() + static_cast<std::ptrdiff_t>(end)};
}

std::uint64_t ChunkLog::events_in(Interval interval) const noexcept {
  const auto events_by = [&](Time time) {
    const std::size_t later = first_after(time);
    return later < entries_.size() ? entries_[later]->events_before : event_count_;
  };
  return events_by(interval.end) - events_by(interval.begin);
}

}  // namespace tidemark::recording

#include "analysis/reader/ingester.hpp"

#include <algorithm>
#include <exception>
#include <utility>

#include "tidemark/error.hpp"

#include "analysis/reader/memory_cost.hpp"

namespace tidemark::recording {

void Ingester::lose_until(Time time) {
  next_sequence_.reset();
  const Time last_known = log_.extent().end;
  if (!std::exchange(in_gap_, true)) gaps_.push_back({last_known, last_known});
  gaps_.back().end = std::max(gaps_.back().end, time);
}

void Ingester::note_gap() {
  arriving_.reset();
  lose_until(Time{});
}

void Ingester::append(Chunk chunk, History::Reload reload) {
  input_bytes_ += chunk.bytes.size();
  limit_.note_input_size(input_bytes_);
  try {
    if (chunk.first < log_.extent().end) throw InvalidInput{"a chunk is earlier than the one before it"};
    if (chunk.kind == ChunkKind::events) {
      take_events(std::move(chunk), std::move(reload));
    } else {
      take_checkpoint(std::move(chunk), std::move(reload));
    }
  } catch (...) {
    note_gap();
    throw;
  }
}

void Ingester::take_events(Chunk chunk, History::Reload reload) {
  arriving_.reset();
  if (!follows_on(chunk)) {
    lose_until(chunk.last);
    return;
  }
  next_sequence_ = chunk.sequence + 1;

  // The events before a fault have changed the model, so their chunk is kept too.
  std::exception_ptr fault;
  LogEntry entry{.role = LogEntry::Role::events, .when = {chunk.first, chunk.first}};
  try {
    decode(chunk, [&](const Event& event) {
      const HeapModel::Released released = latest_->apply(event);
      tracks_.add(event, released, *latest_);
      growth_.add(event, released, *latest_);
      entry.when.end = event.time;
      ++entry.event_count;
    });
  } catch (const InvalidInput&) {
    fault = std::current_exception();
  }
  entry.parts.push_back(log_.store(std::move(chunk), std::move(reload)));
  keep(std::move(entry));
  require_room_for_model(*latest_, limit_);
  limit_.require(growth_.memory_bytes());
  if (fault) std::rethrow_exception(fault);
}

void Ingester::take_checkpoint(Chunk chunk, History::Reload reload) {
  if (chunk.first != chunk.last || chunk.event_count == 0) throw InvalidInput{"a checkpoint describes no one moment"};
  if (chunk.kind == ChunkKind::checkpoint_start) {
    const bool repeats = follows_on(chunk);
    if (!repeats && (next_sequence_ || in_gap_)) lose_until(chunk.first);
    arriving_ = {.entry = {.role = repeats ? LogEntry::Role::repeat : LogEntry::Role::restart,
                           .when = {chunk.first, chunk.last}},
                 .model = repeats ? nullptr : std::make_unique<HeapModel>()};
  }
  if (!arriving_) return;
  auto& [entry, model] = *arriving_;
  const bool belongs = chunk.part == entry.parts.size() && chunk.first == entry.when.begin &&
                       (entry.parts.empty() || chunk.sequence == entry.parts.front().chunk.sequence);
  if (!belongs) {
    arriving_.reset();
    return;
  }

  if (model) {
    decode(chunk, [&fresh = *model](const Event& event) { fresh.apply(event); });
    require_room_for_model(*model, limit_);
  }
  entry.event_count += chunk.event_count;
  entry.parts.push_back(log_.store(std::move(chunk), std::move(reload)));
  const Chunk& stored = entry.parts.back().chunk;
  if (!stored.closes) return;

  if (model) {
    latest_ = std::move(model);
    tracks_.restart(*latest_);
    growth_ = GrowthTrack{*latest_};
    next_sequence_ = stored.sequence;
    in_gap_ = false;
  }
  keep(std::move(entry));
  arriving_.reset();
}

void Ingester::keep(LogEntry entry) {
  if (entry.role != LogEntry::Role::repeat) event_count_ += entry.event_count;
  if (log_.add(std::move(entry))) tracks_.forget_before(log_.extent().begin);
  ++revision_;
}

}  // namespace tidemark::recording

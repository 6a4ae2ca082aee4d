#include "analysis/reader/player.hpp"

#include <optional>

#include "tidemark/error.hpp"

#include "analysis/reader/memory_cost.hpp"

namespace tidemark::recording {

Player Player::fork() const {
  Player copy = *this;
  copy.model_ = std::make_shared<HeapModel>(*model_);
  return copy;
}

void Player::restart(const Listeners& listeners) {
  for (std::uint32_t number = 1; listeners.visit && number <= model_->heaps().size(); ++number) {
    const Event reset{.time = model_->time(), .body = HeapReset{.heap = HeapId{number}}};
    listeners.visit(reset, *model_);
    model_->apply(reset);
  }
  model_ = std::make_shared<HeapModel>();
  started_ = true;
}

bool Player::play_entry(const LogEntry& entry, Time until, const ReadLimit& limit, const Listeners& listeners) {
  std::uint64_t seen = 0;
  bool visiting = false;
  const auto play_event = [&](const Event& event) {
    const std::uint64_t place = seen++;
    if (place < played_ || place >= entry.event_count || event.time > until) return;
    if (listeners.visit) {
      visiting = true;
      listeners.visit(event, *model_);
      visiting = false;
    }
    const HeapModel::Released released = model_->apply(event);
    if (listeners.tracks != nullptr) listeners.tracks->add(event, released, *model_);
    ++played_;
  };

  try {
    for (const LogEntry::Part& part : entry.parts) {
      const std::optional<Chunk> reloaded = part.chunk.bytes.empty() && part.reload ? part.reload() : std::nullopt;
      if (part.chunk.bytes.empty() && !reloaded) return false;
      decode(reloaded ? *reloaded : part.chunk, play_event);
      require_room_for_model(*model_, limit);
    }
  } catch (const ReadLimitExceeded&) {
    throw;
  } catch (const InvalidInput&) {
    // Events before the error are kept. The error was reported when the chunk arrived, unless it is in a repeated
    // checkpoint, which is not decoded then.
    if (visiting) throw;
    require_room_for_model(*model_, limit);
  }
  return entry.when.end <= until;
}

void Player::play(std::span<const std::shared_ptr<const LogEntry>> entries, Time until, const ReadLimit& limit,
                  const Listeners& listeners) {
  for (const auto& entry : entries) {
    if (started_ && entry->when.begin > until) return;
    if (entry->role == LogEntry::Role::events) {
      if (!play_entry(*entry, until, limit, listeners)) return;
    } else if (entry->role == LogEntry::Role::restart || !started_) {
      restart(listeners);
      played_ = 0;
      if (!play_entry(*entry, max_time, limit, {.visit = listeners.visit})) return;
      if (listeners.tracks != nullptr) listeners.tracks->restart(*model_);
    }
    ++next_;
    played_ = 0;
  }
}

}  // namespace tidemark::recording

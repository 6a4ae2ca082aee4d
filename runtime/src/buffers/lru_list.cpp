#include "buffers/lru_list.hpp"

#include <thread>

#include "buffers/buffer_state.hpp"

namespace tidemark::detail {

void LruList::add(Entry& entry, BufferState& buffer) {
  const std::scoped_lock lock{mutex_};
  entry = {&buffer, clock_.tick()};
  by_tick_.emplace_hint(by_tick_.end(), entry.tick, &entry);
}

void LruList::remove(Entry& entry) {
  if (entry.buffer == nullptr) return;
  const std::scoped_lock lock{mutex_};
  by_tick_.erase(entry.tick);
  entry.buffer = nullptr;
}

std::shared_ptr<BufferState> LruList::Walk::next() {
  std::unique_lock lock{lru_.mutex_};
  auto& by_tick = lru_.by_tick_;
  for (auto entry = by_tick.upper_bound(position_); entry != by_tick.end(); entry = by_tick.upper_bound(position_)) {
    const auto [listed, place] = *entry;
    BufferState* const buffer = place->buffer;
    if (const std::uint64_t used = buffer->last_used(); listed < used && used < horizon_) {
      by_tick.erase(entry);
      by_tick.emplace(used, place);
      place->tick = used;
    } else if (std::shared_ptr<BufferState> alive = buffer->weak_from_this().lock()) {
      position_ = listed;
      return alive;
    } else {
      // This buffer is being destroyed. Its memory is about to be freed, so skipping it could cause a needless OOM.
      lock.unlock();
      std::this_thread::yield();
      lock.lock();
    }
  }
  return nullptr;
}

}  // namespace tidemark::detail

#include "buffers/lru_list.hpp"

#include <thread>

#include "buffers/buffer_state.hpp"

namespace tidemark::detail {

void LruList::add(BufferState& buffer) {
  const std::scoped_lock lock{mutex_};
  const std::uint64_t now = clock_.tick();
  by_tick_.emplace(now, &buffer);
  ticks_.emplace(&buffer, now);
}

void LruList::remove(const BufferState& buffer) {
  const std::scoped_lock lock{mutex_};
  if (const auto entry = ticks_.extract(&buffer)) by_tick_.erase(entry.mapped());
}

std::shared_ptr<BufferState> LruList::Walk::next() {
  std::unique_lock lock{lru_.mutex_};
  auto& by_tick = lru_.by_tick_;
  for (auto entry = by_tick.upper_bound(position_); entry != by_tick.end(); entry = by_tick.upper_bound(position_)) {
    const auto [listed, buffer] = *entry;
    if (const std::uint64_t used = buffer->last_used(); listed < used && used < horizon_) {
      by_tick.erase(entry);
      by_tick.emplace(used, buffer);
      lru_.ticks_[buffer] = used;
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

#include "tidemark/events/backlog.hpp"

#include "recorder/event_queues.hpp"
#include "recorder/sources.hpp"

namespace tidemark::events {

Backdater::Backdater(std::function<void()> catch_up)
    : source_{std::make_unique<Source>(
          std::make_shared<SnapshotProvider>(Source::new_id(), HeapInfo{}, nullptr, nullptr, std::move(catch_up)))} {}

Backdater::~Backdater() {
  if (source_->is_inherited()) return;
  source_.reset();
  if (queue_ != nullptr) EventQueues::retire(*queue_);
}

Backdater::Guard::Guard(Backdater& backdater, const Stamp& stamp) noexcept {
  // An idle queue may still hold events that come after the stamp.
  if (backdater.queue_ == nullptr && wanted()) backdater.queue_ = EventQueues::new_queue();
  if (backdater.queue_ == nullptr) return;
  backdater.queue_->backdate(stamp);
  threads_own_ = EventQueues::redirect_this_thread(backdater.queue_);
}

Backdater::Guard::~Guard() {
  if (threads_own_) EventQueues::redirect_this_thread(*threads_own_);
}

}  // namespace tidemark::events

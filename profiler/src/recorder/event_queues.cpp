#include "recorder/event_queues.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <new>
#include <queue>
#include <tuple>
#include <utility>
#include <vector>

#include <pthread.h>
#include <sys/mman.h>

#include "tidemark/calls/clock.hpp"
#include "tidemark/error.hpp"
#include "tidemark/events.hpp"
#include "tidemark/invariant.hpp"
#include "tidemark/prefetch.hpp"

#include "base/locks.hpp"
#include "base/system.hpp"

namespace tidemark {

constinit std::atomic<bool> detail::events_wanted = false;
constinit std::atomic<bool> detail::native_stacks_wanted = false;

namespace events {
namespace {

// The key is made before the queues are published.
constinit std::atomic<EventQueues*> process_queues = nullptr;
constinit pthread_key_t queue_key{};

[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadQueue* this_thread_queue = nullptr;

/// The writer and the reader each find a page in the other's CPU cache, so both prefetch this far ahead.
constexpr std::size_t prefetch_bytes = 512;

/// Several backlogs' events may have the same number, and the clock orders those.
using QueueOrder = std::tuple<std::uint64_t, std::uint64_t>;

QueueOrder order_of(const QueueEntry& entry) noexcept {
  return {entry.sequence, entry.is_backdated ? entry.ticks : UINT64_MAX};
}

}  // namespace

[[gnu::hot, gnu::flatten]] Stamp Stamp::now() noexcept {
  const ThreadQueue* queue = EventQueues::of_this_thread();
  // Whoever starts to watch later begins with a snapshot, and skips this event.
  if (queue == nullptr) return {};
  return {{queue->owner_.sequence_.load(std::memory_order_relaxed), call_clock.now()}, queue->thread_};
}

QueueEntry* ThreadQueue::begin(void (*encode)(EventEncoder&, const QueueEntry&), std::size_t payload_bytes,
                               std::size_t frames) noexcept {
  const std::size_t size = sizeof(QueueEntry) + payload_bytes + frames * sizeof(std::uint64_t);
  if (owner_.is_dropping() || (written_ + size > QueuePage::capacity && !advance_page())) [[unlikely]] {
    owner_.dropped_.fetch_add(1, std::memory_order_relaxed);
    return nullptr;
  }
  const std::size_t ahead = std::min(written_ + prefetch_bytes, QueuePage::capacity - 128);
  prefetch_to_write(&tail_->bytes[ahead]);
  prefetch_to_write(&tail_->bytes[ahead + 64]);
  // Any lock that orders two events also orders their sequence numbers. Whoever sees this number taken also sees
  // what the thread has added to any backlog before.
  const Stamp stamp =
      backdated_to_ ? *backdated_to_
                    : Stamp{{owner_.sequence_.fetch_add(1, std::memory_order_release), call_clock.now()}, thread_};
  return new (&tail_->bytes[std::exchange(written_, written_ + size)])
      QueueEntry{.sequence = stamp.moment.sequence,
                 .ticks = stamp.moment.ticks,
                 .encode = encode,
                 .thread = stamp.thread,
                 .payload_bytes = static_cast<std::uint16_t>(payload_bytes),
                 .frames = static_cast<std::uint8_t>(frames),
                 .is_backdated = is_backdated()};
}

[[gnu::noinline]] bool ThreadQueue::advance_page() noexcept {
  QueuePage* page = owner_.take_page();
  if (page == nullptr) return false;
  page->filled.store(0, std::memory_order_relaxed);
  page->next.store(nullptr, std::memory_order_relaxed);
  (tail_ != nullptr ? tail_->next : first_).store(page, std::memory_order_release);
  tail_ = page;
  written_ = 0;
  return true;
}

const QueueEntry* ThreadQueue::front() noexcept {
  if (head_ == nullptr) head_ = first_.load(std::memory_order_acquire);
  if (head_ == nullptr) return nullptr;
  while (read_ == readable_) {
    QueuePage* next = head_->next.load(std::memory_order_acquire);
    readable_ = head_->filled.load(std::memory_order_acquire);
    if (read_ != readable_) break;
    if (next == nullptr) return nullptr;
    owner_.give_back(*std::exchange(head_, next));
    read_ = readable_ = 0;
  }
  __builtin_prefetch(&head_->bytes[std::min(read_ + prefetch_bytes, readable_ - 1)]);
  return reinterpret_cast<const QueueEntry*>(&head_->bytes[read_]);
}

EventQueues::EventQueues()
    : pages_{static_cast<QueuePage*>(mmap(nullptr, page_count * sizeof(QueuePage), PROT_READ | PROT_WRITE,
                                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))} {
  if (pages_ == MAP_FAILED) throw SystemError{"cannot reserve memory for events: " + last_error()};
  // A key's destructor runs after those of thread-local objects, and again if another key's reports an event.
  invariant(pthread_key_create(&queue_key, retire_queue) == 0, "a thread key is available");
  process_queues.store(this, std::memory_order_release);
}

ThreadQueue* EventQueues::of_this_thread() noexcept {
  if (!wanted()) return nullptr;
  return this_thread_queue != nullptr ? this_thread_queue : adopt();
}

ThreadQueue* EventQueues::new_queue() noexcept {
  EventQueues* queues = process_queues.load(std::memory_order_acquire);
  if (queues == nullptr) return nullptr;
  auto* queue = new (std::nothrow) ThreadQueue{*queues};
  if (queue == nullptr) {
    ++queues->dropped_;
    return nullptr;
  }
  const std::scoped_lock lock{table_mutex};
  queue->next_ = queues->all_.load(std::memory_order_relaxed);
  queues->all_.store(queue, std::memory_order_release);
  return queue;
}

ThreadQueue* EventQueues::redirect_this_thread(ThreadQueue* queue) noexcept {
  return std::exchange(this_thread_queue, queue);
}

[[gnu::noinline]] ThreadQueue* EventQueues::adopt() noexcept {
  EventQueues* queues = process_queues.load(std::memory_order_acquire);
  if (queues == nullptr) return nullptr;
  std::unique_lock lock{table_mutex};
  ThreadQueue* queue = queues->idle_;
  if (queue != nullptr) queues->idle_ = queue->next_idle_;
  lock.unlock();
  if (queue == nullptr) queue = new_queue();
  if (queue == nullptr) return nullptr;
  queue->thread_ = this_thread_id();
  pthread_setspecific(queue_key, queue);
  return this_thread_queue = queue;
}

void EventQueues::retire(ThreadQueue& queue) noexcept {
  queue.backdated_to_.reset();
  const std::scoped_lock lock{table_mutex};
  queue.next_idle_ = std::exchange(queue.owner_.idle_, &queue);
}

void EventQueues::retire_queue(void* held) noexcept {
  this_thread_queue = nullptr;
  retire(*static_cast<ThreadQueue*>(held));
}

std::uint64_t EventQueues::next_sequence() noexcept {
  const EventQueues* queues = process_queues.load(std::memory_order_acquire);
  return queues != nullptr ? queues->sequence_.load(std::memory_order_acquire) : 0;
}

void EventQueues::forget_parent() noexcept {
  detail::events_wanted.store(false);
  process_queues.store(nullptr);
  if (std::exchange(this_thread_queue, nullptr) != nullptr) pthread_setspecific(queue_key, nullptr);
}

void EventQueues::set_wanted(bool wanted, bool stacks) noexcept {
  // Every hook reads these, and a write would take their cache line away from it.
  if (stacks != with_stacks()) detail::native_stacks_wanted.store(stacks);
  if (wanted != events::wanted()) detail::events_wanted.store(wanted);
}

/// Takes the lowest free page, so that few pages are ever touched.
QueuePage* EventQueues::take_page() noexcept {
  for (std::size_t word = 0; word < pages_in_use_.size(); ++word) {
    std::uint64_t used = pages_in_use_[word].load(std::memory_order_relaxed);
    while (~used != 0) {
      const auto bit = static_cast<std::size_t>(std::countr_one(used));
      used = pages_in_use_[word].fetch_or(std::uint64_t{1} << bit, std::memory_order_acquire);
      if ((used >> bit & 1) == 0) return &pages_[64 * word + bit];
    }
  }
  return nullptr;
}

void EventQueues::give_back(const QueuePage& page) noexcept {
  const auto index = static_cast<std::size_t>(&page - pages_);
  pages_in_use_[index / 64].fetch_and(~(std::uint64_t{1} << index % 64), std::memory_order_release);
}

bool EventQueues::is_due(const QueueEntry& entry, Moment end) const noexcept {
  if (entry.sequence > position_) return false;
  return entry.sequence < end.sequence || (entry.is_backdated && entry.ticks <= end.ticks);
}

std::size_t EventQueues::read(Moment end, std::size_t most, EventEncoder& encoder) {
  using Front = std::pair<QueueOrder, ThreadQueue*>;
  std::priority_queue<Front, std::vector<Front>, std::greater<>> fronts;
  for (ThreadQueue* queue = all_.load(std::memory_order_acquire); queue != nullptr; queue = queue->next_) {
    if (const QueueEntry* entry = queue->front()) fronts.emplace(order_of(*entry), queue);
  }

  std::size_t count = 0;
  while (!fronts.empty()) {
    ThreadQueue* queue = fronts.top().second;
    fronts.pop();
    const QueueEntry* entry = queue->front();
    for (; entry != nullptr && (fronts.empty() || order_of(*entry) <= fronts.top().first); entry = queue->front()) {
      if (count == most || !is_due(*entry, end)) return count;
      // The entry counts as read even if encoding throws. Its page stays valid until the next look at the queue.
      queue->pop(*entry);
      ++count;
      if (!entry->is_backdated) ++position_;
      if (entry->sequence >= first_wanted_) entry->encode(encoder, *entry);
    }
    if (entry != nullptr) fronts.emplace(order_of(*entry), queue);
  }
  return count;
}

void EventQueues::reclaim() noexcept {
  const std::scoped_lock lock{table_mutex};
  for (ThreadQueue* queue = idle_; queue != nullptr; queue = queue->next_idle_) {
    if (queue->front() != nullptr || queue->head_ == nullptr) continue;
    give_back(*queue->head_);
    queue->first_.store(nullptr, std::memory_order_relaxed);
    queue->head_ = queue->tail_ = nullptr;
    queue->read_ = queue->readable_ = 0;
    queue->written_ = QueuePage::capacity;
  }
}

}  // namespace events
}  // namespace tidemark

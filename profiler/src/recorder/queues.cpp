#include "recorder/queues.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <new>
#include <queue>
#include <utility>
#include <vector>

#include <pthread.h>
#include <sys/mman.h>

#include "tidemark/calls/clock.hpp"
#include "tidemark/error.hpp"
#include "tidemark/events.hpp"
#include "tidemark/invariant.hpp"

#include "base/locks.hpp"
#include "base/system.hpp"

namespace tidemark {

constinit std::atomic<bool> detail::events_wanted = false;

namespace events {
namespace {

// The key is made before the queues are published.
constinit std::atomic<Queues*> process_queues = nullptr;
constinit pthread_key_t queue_key{};

[[gnu::tls_model("initial-exec")]] constinit thread_local Queue* this_thread_queue = nullptr;

/// A page is in the other thread's cache when its turn comes, so both ask for its lines this far ahead.
constexpr std::size_t prefetch_bytes = 512;

void prefetch_to_write(const std::byte* line) noexcept {
#ifdef __x86_64__
  asm("prefetchw %0" : : "m"(*line));  // the compiler's own asks only to read, unless it is told the processor
#else
  __builtin_prefetch(line, 1);
#endif
}

}  // namespace

Entry* Queue::begin(void (*transcribe)(Transcript&, const Entry&), std::size_t note_bytes,
                    std::size_t frames) noexcept {
  const std::size_t size = sizeof(Entry) + note_bytes + frames * sizeof(std::uint64_t);
  if (owner_.is_dropping() || (written_ + size > Page::capacity && !turn_page())) [[unlikely]] {
    owner_.dropped_.fetch_add(1, std::memory_order_relaxed);
    return nullptr;
  }
  const std::size_t ahead = std::min(written_ + prefetch_bytes, Page::capacity - 128);
  prefetch_to_write(&tail_->bytes[ahead]);
  prefetch_to_write(&tail_->bytes[ahead + 64]);
  // Whatever lock orders two events also orders their numbers, so this needs no order of its own.
  return new (&tail_->bytes[std::exchange(written_, written_ + size)])
      Entry{.sequence = owner_.sequence_.fetch_add(1, std::memory_order_relaxed),
            .ticks = call_clock.now(),
            .transcribe = transcribe,
            .thread = thread_,
            .note_bytes = static_cast<std::uint16_t>(note_bytes),
            .frames = static_cast<std::uint16_t>(frames)};
}

[[gnu::noinline]] bool Queue::turn_page() noexcept {
  Page* page = owner_.take_page();
  if (page == nullptr) return false;
  page->filled.store(0, std::memory_order_relaxed);
  page->next.store(nullptr, std::memory_order_relaxed);
  (tail_ != nullptr ? tail_->next : first_).store(page, std::memory_order_release);
  tail_ = page;
  written_ = 0;
  return true;
}

const Entry* Queue::front() noexcept {
  if (head_ == nullptr) head_ = first_.load(std::memory_order_acquire);
  if (head_ == nullptr) return nullptr;
  while (read_ == readable_) {
    Page* next = head_->next.load(std::memory_order_acquire);
    readable_ = head_->filled.load(std::memory_order_acquire);
    if (read_ != readable_) break;
    if (next == nullptr) return nullptr;
    owner_.give_back(*std::exchange(head_, next));
    read_ = readable_ = 0;
  }
  __builtin_prefetch(&head_->bytes[std::min(read_ + prefetch_bytes, readable_ - 1)]);
  return reinterpret_cast<const Entry*>(&head_->bytes[read_]);
}

Queues::Queues()
    : pages_{static_cast<Page*>(mmap(nullptr, page_count * sizeof(Page), PROT_READ | PROT_WRITE,
                                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))} {
  if (pages_ == MAP_FAILED) throw SystemError{"cannot reserve memory for events: " + last_error()};
  // A key's destructor runs after those of thread-local objects, and again if another key's reports an event.
  invariant(pthread_key_create(&queue_key, hand_on) == 0, "a thread key is available");
  process_queues.store(this, std::memory_order_release);
}

Queue* Queues::of_this_thread() noexcept {
  if (!wanted()) return nullptr;
  return this_thread_queue != nullptr ? this_thread_queue : adopt();
}

[[gnu::noinline]] Queue* Queues::adopt() noexcept {
  Queues* queues = process_queues.load(std::memory_order_acquire);
  if (queues == nullptr) return nullptr;
  const std::scoped_lock lock{table_mutex};
  Queue* queue = queues->idle_;
  if (queue != nullptr) {
    queues->idle_ = queue->next_idle_;
  } else {
    queue = new (std::nothrow) Queue{*queues};
    if (queue == nullptr) {
      ++queues->dropped_;
      return nullptr;
    }
    queue->next_ = queues->all_.load(std::memory_order_relaxed);
    queues->all_.store(queue, std::memory_order_release);
  }
  queue->thread_ = this_thread_id();
  pthread_setspecific(queue_key, queue);
  return this_thread_queue = queue;
}

void Queues::hand_on(void* held) noexcept {
  this_thread_queue = nullptr;
  auto* queue = static_cast<Queue*>(held);
  const std::scoped_lock lock{table_mutex};
  queue->next_idle_ = std::exchange(queue->owner_.idle_, queue);
}

std::uint64_t Queues::next_sequence() noexcept {
  const Queues* queues = process_queues.load(std::memory_order_acquire);
  return queues != nullptr ? queues->sequence_.load(std::memory_order_relaxed) : 0;
}

void Queues::forget_parent() noexcept {
  detail::events_wanted.store(false);
  process_queues.store(nullptr);
  if (std::exchange(this_thread_queue, nullptr) != nullptr) pthread_setspecific(queue_key, nullptr);
}

void Queues::set_wanted(bool wanted, bool stacks) noexcept {
  // Every hook reads these, and a write would take their cache line away from it.
  if (stacks != with_stacks()) stacks_.store(stacks);
  if (wanted != events::wanted()) detail::events_wanted.store(wanted);
}

/// The lowest that is free, so that few are ever touched.
Page* Queues::take_page() noexcept {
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

void Queues::give_back(const Page& page) noexcept {
  const auto index = static_cast<std::size_t>(&page - pages_);
  pages_in_use_[index / 64].fetch_and(~(std::uint64_t{1} << index % 64), std::memory_order_release);
}

bool Queues::read(std::uint64_t end, Transcript& transcript) {
  using Front = std::pair<std::uint64_t, Queue*>;
  std::priority_queue<Front, std::vector<Front>, std::greater<>> fronts;
  for (Queue* queue = all_.load(std::memory_order_acquire); queue != nullptr; queue = queue->next_) {
    if (const Entry* entry = queue->front()) fronts.emplace(entry->sequence, queue);
  }

  while (position_ < end) {
    if (fronts.empty() || fronts.top().first != position_) return false;
    Queue* queue = fronts.top().second;
    fronts.pop();
    const Entry* entry = queue->front();
    for (; entry != nullptr && entry->sequence == position_ && position_ < end; entry = queue->front()) {
      // It counts as read even if this throws. Its page stays until the next look at the queue.
      queue->pop(*entry);
      ++position_;
      if (entry->sequence >= first_wanted_) entry->transcribe(transcript, *entry);
    }
    if (entry != nullptr) fronts.emplace(entry->sequence, queue);
  }
  return true;
}

void Queues::reclaim() noexcept {
  const std::scoped_lock lock{table_mutex};
  for (Queue* queue = idle_; queue != nullptr; queue = queue->next_idle_) {
    if (queue->front() != nullptr || queue->head_ == nullptr) continue;
    give_back(*queue->head_);
    queue->first_.store(nullptr, std::memory_order_relaxed);
    queue->head_ = queue->tail_ = nullptr;
    queue->read_ = queue->readable_ = 0;
    queue->written_ = Page::capacity;
  }
}

}  // namespace events
}  // namespace tidemark

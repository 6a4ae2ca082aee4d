#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "tidemark/events/backlog.hpp"

// The queues that carry events from the program's threads to the recorder's thread. Writers never lock or wait.
//
// Each thread writes to a queue of its own, which is a linked list of pages. All queues take their pages from one fixed
// supply, so a busy thread can get far ahead of the reader while an idle thread costs one page. A process-wide sequence
// number orders the events, and a missing number tells the reader that an event is still being written.
//
// A backdated event takes no number. It has the one that was next when it happened, and comes before that event.
//
// When the supply runs out, every event is dropped until the reader has caught up. The dropped events are therefore one
// contiguous run, after everything that the reader can still read.
namespace tidemark::events {

class EventEncoder;

/// The header of an event in a queue. It is followed by the payload, and then by the stack's return addresses.
struct QueueEntry {
  std::uint64_t sequence;
  std::uint64_t ticks;
  void (*encode)(EventEncoder&, const QueueEntry&);
  std::uint32_t thread;
  std::uint16_t payload_bytes;
  std::uint8_t frames;
  bool is_backdated;

  std::size_t size() const { return sizeof(QueueEntry) + payload_bytes + frames * sizeof(std::uint64_t); }
  const std::byte* payload() const { return reinterpret_cast<const std::byte*>(this + 1); }
  std::span<const std::uint64_t> stack() const {
    return {reinterpret_cast<const std::uint64_t*>(payload() + payload_bytes), frames};
  }
};

struct QueuePage {
  static constexpr std::size_t capacity = (64 << 10) - 64;

  std::atomic<std::size_t> filled;
  std::atomic<QueuePage*> next;  ///< once it is set, `filled` is final
  alignas(64) std::array<std::byte, capacity> bytes;
};

class EventQueues;

/// A single-producer, single-consumer queue. When its thread exits, the queue is reused by a later thread.
class ThreadQueue {
 public:
  explicit ThreadQueue(EventQueues& owner) : owner_{owner} {}

  /// Reserves an entry and fills in its header. The caller writes the payload and the stack, and then calls `commit`.
  /// Returns null if the event is dropped.
  QueueEntry* begin(void (*encode)(EventEncoder&, const QueueEntry&), std::size_t payload_bytes,
                    std::size_t frames) noexcept;
  void commit() noexcept { tail_->filled.store(written_, std::memory_order_release); }
  /// Later entries get this stamp, until the queue is retired.
  void backdate(const Stamp& stamp) noexcept { backdated_to_ = stamp; }
  bool is_backdated() const noexcept { return backdated_to_.has_value(); }

  /// The oldest entry that has been committed, or null.
  const QueueEntry* front() noexcept;
  void pop(const QueueEntry& entry) noexcept { read_ += entry.size(); }

 private:
  friend class EventQueues;
  friend struct Stamp;

  bool advance_page() noexcept;

  EventQueues& owner_;
  ThreadQueue* next_ = nullptr;
  ThreadQueue* next_idle_ = nullptr;
  std::atomic<QueuePage*> first_ = nullptr;

  std::uint32_t thread_ = 0;
  QueuePage* tail_ = nullptr;
  std::size_t written_ = QueuePage::capacity;
  std::optional<Stamp> backdated_to_;

  alignas(64) QueuePage* head_ = nullptr;
  std::size_t read_ = 0;
  std::size_t readable_ = 0;
};

/// All the queues of a process. It is never destroyed, as a thread may be writing at any time.
class EventQueues {
 public:
  /// 128 MiB in all. A thread that does nothing but allocate and free fills that in a third of a second.
  static constexpr std::size_t page_count = 2048;

  /// Only the pages that get used cost memory. Throws SystemError if there is no address space for them.
  EventQueues();
  EventQueues(const EventQueues&) = delete;
  EventQueues& operator=(const EventQueues&) = delete;

  /// The calling thread's queue, or null while events are not wanted.
  static ThreadQueue* of_this_thread() noexcept;
  /// A queue that no thread has had. Null if there is no memory for one, or events have never been wanted.
  static ThreadQueue* new_queue() noexcept;
  /// Makes it the calling thread's queue, and returns the one that was. Either may be null.
  static ThreadQueue* redirect_this_thread(ThreadQueue* queue) noexcept;
  /// Leaves a queue for a later thread to reuse.
  static void retire(ThreadQueue& queue) noexcept;
  static bool with_stacks() noexcept { return detail::native_stacks_wanted.load(std::memory_order_relaxed); }
  /// The number that the next event will have.
  static std::uint64_t next_sequence() noexcept;
  /// Detaches a newly forked child from its parent's queues.
  static void forget_parent() noexcept;

  // The rest is for the reader, which is the recorder's thread.

  static void set_wanted(bool wanted, bool stacks) noexcept;
  /// The sequence number of the next event to read.
  std::uint64_t position() const noexcept { return position_; }
  /// Makes `read` discard all the events queued so far.
  void skip_earlier() noexcept { first_wanted_ = next_sequence(); }
  /// Passes at most `most` of the events before `end` to `encoder`, in order, and returns how many. It stops early at
  /// an event that is still being written.
  std::size_t read(Moment end, std::size_t most, EventEncoder& encoder);
  /// Reclaims the pages of threads that have exited, once their events have been read.
  void reclaim() noexcept;

  bool is_dropping() const noexcept { return dropped_.load(std::memory_order_relaxed) != 0; }
  /// Stops dropping events, and returns how many were dropped.
  std::uint64_t resume() noexcept { return dropped_.exchange(0); }

 private:
  friend class ThreadQueue;
  friend struct Stamp;

  static ThreadQueue* adopt() noexcept;
  static void retire_queue(void* held) noexcept;
  bool is_due(const QueueEntry& entry, Moment end) const noexcept;
  QueuePage* take_page() noexcept;
  void give_back(const QueuePage& page) noexcept;

  QueuePage* pages_;
  std::atomic<ThreadQueue*> all_ = nullptr;
  ThreadQueue* idle_ = nullptr;  // guarded by table_mutex
  std::atomic<std::uint64_t> dropped_ = 0;

  alignas(64) std::atomic<std::uint64_t> sequence_ = 0;
  alignas(64) std::array<std::atomic<std::uint64_t>, page_count / 64> pages_in_use_{};
  alignas(64) std::uint64_t position_ = 0;
  std::uint64_t first_wanted_ = 0;
};

}  // namespace tidemark::events

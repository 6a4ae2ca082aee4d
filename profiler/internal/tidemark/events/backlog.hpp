#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <new>
#include <optional>
#include <utility>

#include "tidemark/api.hpp"
#include "tidemark/error.hpp"
#include "tidemark/events/heap_reporter.hpp"
#include "tidemark/fork.hpp"
#include "tidemark/prefetch.hpp"

namespace tidemark::detail {
/// Whether a recording wants the native stack of each allocation.
TIDEMARK_API extern std::atomic<bool> native_stacks_wanted;
}  // namespace tidemark::detail

namespace tidemark::events {

class ThreadQueue;

/// When something happened, and on which thread.
struct TIDEMARK_API Stamp {
  static Stamp now() noexcept;

  Moment moment;
  std::uint32_t thread;
};

/// Lets events be reported late, from any thread, and still be recorded in their places among all others.
class TIDEMARK_API Backdater {
 public:
  /// While it lives, what the calling thread reports has that stamp. A Backdater has one at a time, and their stamps
  /// never go back.
  class TIDEMARK_API Guard {
   public:
    Guard(Backdater& backdater, const Stamp& stamp) noexcept;
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;
    ~Guard();

   private:
    std::optional<ThreadQueue*> threads_own_;
  };

  /// The recorder's thread calls `catch_up` before it reads, from now until the destructor returns. It must report all
  /// that has been stamped so far.
  explicit Backdater(std::function<void()> catch_up);
  Backdater(const Backdater&) = delete;
  Backdater& operator=(const Backdater&) = delete;
  ~Backdater();

 private:
  ThreadQueue* queue_ = nullptr;
  std::unique_ptr<Source> source_;
};

/// All that a Backlog was given before `moment` has been replayed, and nothing more is while `lock` is held.
struct BacklogCut {
  std::unique_lock<std::mutex> lock;
  Moment moment{};
};

/// Takes an allocator's bookkeeping off the program's threads, which only append entries to a log. The recorder's
/// thread replays them in order, or whoever needs the outcome sooner. Events that a replay reports are backdated.
///
/// Between two allocations, a real program pushes everything of ours out of the CPU's nearest caches, and what we touch
/// pushes out as much of its own. So an entry should be small: with its stamp, it takes whole cache lines.
template <class Entry>
class Backlog {
 public:
  /// A BacklogCut for changing what the entries change. Entries that are replayed after it are also recorded after the
  /// events that its thread has reported meanwhile, however early their stamps are.
  class Interruption {
   public:
    explicit Interruption(Backlog& backlog) : backlog_{backlog}, cut_{backlog.catch_up()} {}
    Interruption(const Interruption&) = delete;
    Interruption& operator=(const Interruption&) = delete;
    ~Interruption() { backlog_.advance_to(Moment::now()); }

    Moment moment() const noexcept { return cut_.moment; }

   private:
    Backlog& backlog_;
    BacklogCut cut_;
  };

  /// `replay` is called for one entry at a time. If it throws, there is a diagnostic and that entry is lost. Entries
  /// that are left at the destruction are lost too.
  explicit Backlog(std::function<void(const Entry&)> replay) : replay_{std::move(replay)} {}

  /// One call at a time, and none in a forked child. It waits for a replay only if the log is full, or native stacks
  /// are wanted. Throws std::bad_alloc.
  void add(const Entry& entry) {
    if (detail::native_stacks_wanted.load(std::memory_order_relaxed)) [[unlikely]] {
      return replay_at_once(entry);
    }
    const std::size_t count = added_.load(std::memory_order_relaxed);
    if (count % page_entries == 0) [[unlikely]] {
      turn_page();
    }
    for (std::size_t line = 0; line < sizeof(Stamped); line += cache_line) {
      prefetch_to_write(reinterpret_cast<const std::byte*>(next_ + 1) + line);
    }
    new (next_++) Stamped{Stamp::now(), entry};
    added_.store(count + 1, std::memory_order_release);
  }

  /// Thread-safe. In a forked child it does nothing.
  [[gnu::noinline]] BacklogCut catch_up() {
    if (!birth_.is_current()) return {};
    std::unique_lock lock{replay_mutex_};
    const Moment now = Moment::now();
    for (const std::size_t added = added_.load(std::memory_order_acquire); replayed_ < added; ++replayed_) {
      if (replayed_ % page_entries == 0) read_next_page();
      const auto& [stamp, entry] = reading_.front()[replayed_ % page_entries];
      const Backdater::Guard backdated{backdater_, {advance_to(stamp.moment), stamp.thread}};
      replay(entry);
    }
    const Moment cut = advance_to(now);
    ++earliest_.ticks;
    return {std::move(lock), cut};
  }

  [[nodiscard]] Interruption interrupt() { return Interruption{*this}; }

 private:
  static constexpr std::size_t cache_line = 64;
  static constexpr std::size_t page_entries = 128;
  /// The recorder empties the log every few milliseconds. With no recorder, whoever fills it does.
  static constexpr std::size_t max_unread_pages = 512;

  struct alignas(cache_line) Stamped {
    Stamp stamp;
    Entry entry;
  };
  using Pages = std::list<std::array<Stamped, page_entries>>;

  /// Takes the page that was read last, so that the log stays in few cache lines.
  [[gnu::cold, gnu::noinline]] void turn_page() {
    std::unique_lock lock{pages_mutex_};
    if (unread_.size() >= max_unread_pages) {
      lock.unlock();
      catch_up();
      lock.lock();
    }
    if (spare_.empty()) spare_.emplace_front();
    unread_.splice(unread_.end(), spare_, spare_.begin());
    next_ = unread_.back().data();
  }

  void read_next_page() {
    const std::scoped_lock lock{pages_mutex_};
    spare_.splice(spare_.begin(), reading_);
    reading_.splice(reading_.end(), unread_, unread_.begin());
  }

  /// An entry that was stamped before a cut may be added after it, and two CPUs' clocks may differ a little.
  Moment advance_to(Moment moment) {
    return earliest_ = {std::max(earliest_.sequence, moment.sequence), std::max(earliest_.ticks, moment.ticks)};
  }

  void replay(const Entry& entry) const try { replay_(entry); } catch (const std::exception& error) {
    diagnose(error.what());
  }

  /// It takes a copy, so that the entry of `add` can stay in registers.
  [[gnu::cold, gnu::noinline]] void replay_at_once(Entry entry) {
    const Interruption interruption{*this};
    replay(entry);
  }

  std::atomic<std::size_t> added_ = 0;
  Stamped* next_ = nullptr;

  alignas(cache_line) std::mutex pages_mutex_;
  Pages unread_;
  Pages spare_;

  std::mutex replay_mutex_;  ///< taken before `pages_mutex_`
  Pages reading_;            ///< at most one
  std::size_t replayed_ = 0;
  Moment earliest_{};  ///< that the next entry can be given
  std::function<void(const Entry&)> replay_;
  BirthProcess birth_;
  Backdater backdater_{[this] { catch_up(); }};  // last, as the recorder may call at once
};

}  // namespace tidemark::events

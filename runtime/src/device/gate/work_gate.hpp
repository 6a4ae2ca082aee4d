#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <shared_mutex>
#include <span>
#include <thread>
#include <vector>

#include "tidemark/device.hpp"

namespace tidemark::detail {

/// What every call that queues work passes through. It can keep all threads but one out, and tells observers which
/// addresses the work was given. Thread-safe.
///
/// A std::shared_timed_mutex would not do: readers that never pause could keep its writer out for ever.
class WorkGate {
 public:
  /// Lasts for one call. It waits while another thread has the gate closed, unless it lies within another pass.
  class Pass {
   public:
    explicit Pass(WorkGate& gate) noexcept;
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;
    ~Pass();

   private:
    WorkGate& gate_;
    const WorkGate* outer_;
    bool is_counted_;
  };

  /// Returns true once no other thread has a pass or can get one. After `timeout` it returns false, with the gate open.
  bool close(std::chrono::nanoseconds timeout);
  /// For the thread that has closed it.
  void open() noexcept;

  void add(WorkObserver& observer);
  /// Waits for calls of the observer that are under way.
  void remove(WorkObserver& observer) noexcept;
  bool is_observed() const noexcept { return is_observed_.load(std::memory_order_relaxed); }
  /// Each of `arguments` is taken for an array of addresses, most of which are nobody's.
  void note(std::span<const std::span<const std::byte>> arguments) const noexcept;
  void note(const void* address) const noexcept;
  void note_replay() const noexcept;

 private:
  static constexpr std::uint32_t closed = 1U << 31;

  void enter() noexcept;

  std::atomic<std::uint32_t> state_{0};  // `closed`, plus the number of passes
  std::atomic<std::thread::id> keeper_;

  mutable std::shared_mutex observers_mutex_;
  std::vector<WorkObserver*> observers_;
  std::atomic<bool> is_observed_{false};
};

}  // namespace tidemark::detail

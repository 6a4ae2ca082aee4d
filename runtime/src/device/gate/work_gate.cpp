#include "device/gate/work_gate.hpp"

#include <cstring>
#include <mutex>
#include <utility>

#include "device/gate/poll.hpp"

namespace tidemark::detail {
namespace {

constinit thread_local const WorkGate* innermost_gate = nullptr;

}  // namespace

WorkGate::Pass::Pass(WorkGate& gate) noexcept
    : gate_{gate},
      outer_{std::exchange(innermost_gate, &gate)},
      is_counted_{outer_ != &gate && gate.keeper_.load(std::memory_order_relaxed) != std::this_thread::get_id()} {
  if (is_counted_) gate.enter();
}

WorkGate::Pass::~Pass() {
  if (is_counted_) gate_.state_.fetch_sub(1, std::memory_order_release);
  innermost_gate = outer_;
}

void WorkGate::enter() noexcept {
  for (std::uint32_t state = state_.load(std::memory_order_relaxed);;) {
    if ((state & closed) != 0) [[unlikely]] {
      state_.wait(state, std::memory_order_relaxed);
      state = state_.load(std::memory_order_relaxed);
    } else if (state_.compare_exchange_weak(state, state + 1, std::memory_order_acquire, std::memory_order_relaxed)) {
      return;
    }
  }
}

bool WorkGate::close(std::chrono::nanoseconds timeout) {
  if (!poll_for(timeout, [&] { return (state_.fetch_or(closed) & closed) == 0; })) return false;
  keeper_ = std::this_thread::get_id();
  if (poll_for(timeout, [&] { return state_.load() == closed; })) return true;
  open();
  return false;
}

void WorkGate::open() noexcept {
  keeper_ = std::thread::id{};
  state_.fetch_and(~closed);
  state_.notify_all();
}

void WorkGate::add(WorkObserver& observer) {
  const std::scoped_lock lock{observers_mutex_};
  observers_.push_back(&observer);
  is_observed_ = true;
}

void WorkGate::remove(WorkObserver& observer) noexcept {
  const std::scoped_lock lock{observers_mutex_};
  std::erase(observers_, &observer);
  is_observed_ = !observers_.empty();
}

void WorkGate::note(std::span<const std::span<const std::byte>> arguments) const noexcept {
  if (!is_observed()) return;
  const std::shared_lock lock{observers_mutex_};
  for (WorkObserver* observer : observers_) {
    const std::span<const std::byte> range = observer->range();
    for (std::span<const std::byte> rest : arguments) {
      for (std::uintptr_t word = 0; rest.size() >= sizeof word; rest = rest.subspan(sizeof word)) {
        std::memcpy(&word, rest.data(), sizeof word);
        const std::size_t offset = word - reinterpret_cast<std::uintptr_t>(range.data());
        if (offset < range.size()) observer->note_use(offset);
      }
    }
  }
}

void WorkGate::note(const void* address) const noexcept {
  const std::span<const std::byte> word = std::as_bytes(std::span{&address, 1});
  note({&word, 1});
}

void WorkGate::note_replay() const noexcept {
  const std::shared_lock lock{observers_mutex_};
  for (WorkObserver* observer : observers_) observer->note_replay();
}

}  // namespace tidemark::detail

#include "ordering/lane.hpp"

#include <algorithm>
#include <utility>

#include "tidemark/error.hpp"

#include "ordering/lanes.hpp"

namespace tidemark::detail {

namespace {

/// A stamp whose own fence has been dropped is covered by the next.
constexpr std::size_t max_fences = 64;

const Label closed_name{"(closed stream)"};

}  // namespace

Lane::Lane(Lanes& lanes, LaneId id, Kind kind) : lanes_{lanes}, id_{id}, kind_{kind} {}

bool Lane::can_record() {
  if (!is_open() || kind_ == Kind::graph) return false;
  if (kind_ == Kind::anywhere) return !lanes_.capturing();
  // The driver is asked too, for a program may capture a stream without a scope if it allocates nothing there.
  return !in_capture() && !lanes_.device().is_capturing(stream_);
}

void Lane::record(std::uint64_t epoch) {
  Device& device = lanes_.device();
  auto fence = std::make_shared<const Fence>(device, Stamp{id_, epoch});
  if (kind_ == Kind::anywhere) {
    device.record_all(fence->event());
  } else {
    device.record(fence->event(), stream_);
  }
  if (fences_.size() == max_fences) fences_.erase(fences_.begin() + 1);
  fences_.push_back(std::move(fence));
}

void Lane::advance_to(std::uint64_t epoch) {
  completed_.store(std::max(epoch, completed()), std::memory_order_release);
  std::erase_if(fences_, [&](const auto& fence) { return fence->stamp().epoch <= epoch; });
}

void Lane::complete(std::uint64_t epoch) {
  const std::scoped_lock lock{mutex_};
  advance_to(epoch);
}

// NOLINTBEGIN(misc-no-recursion): a graph's successors are streams, and a stream's is the lane of all work
std::uint64_t Lane::poll() {
  std::unique_lock lock{mutex_};
  const std::uint64_t epoch = stamp().epoch;
  if (completed() == epoch) return epoch;

  if (!successors_.empty()) {
    const std::vector<Stamp> successors = successors_;
    lock.unlock();
    for (const Stamp successor : successors) {
      if (!lanes_.passed(successor) && lanes_[successor.lane].poll() < successor.epoch) return completed();
    }
    complete(epoch);
    return epoch;
  }

  Device& device = lanes_.device();
  const bool recordable = can_record();
  if (recordable) epoch_.fetch_add(1, std::memory_order_acq_rel);
  // The stream comes first, because an event reads as not done for a while even when nothing is ahead of it.
  if (recordable && kind_ == Kind::stream && device.is_idle(stream_)) {
    advance_to(epoch);
    return epoch;
  }
  while (!fences_.empty() && device.is_done(fences_.front()->event())) advance_to(fences_.front()->stamp().epoch);
  if (recordable && fences_.empty()) record(epoch);
  return completed();
}

std::optional<Fences> Lane::fences_for(std::uint64_t epoch) {
  std::unique_lock lock{mutex_};
  if (epoch <= completed()) return Fences{};
  for (const auto& fence : fences_) {
    if (fence->stamp().epoch >= epoch) return Fences{fence};
  }

  if (!successors_.empty()) {
    const std::vector<Stamp> successors = successors_;
    lock.unlock();
    Fences all;
    for (const Stamp successor : successors) {
      const std::optional<Fences> fences = lanes_[successor.lane].fences_for(successor.epoch);
      if (!fences) return std::nullopt;
      all.insert(all.end(), fences->begin(), fences->end());
    }
    return all;
  }

  if (!can_record()) return std::nullopt;
  record(epoch_.fetch_add(1, std::memory_order_acq_rel));
  return Fences{fences_.back()};
}
// NOLINTEND(misc-no-recursion)

void Lane::fence() {
  const std::scoped_lock lock{mutex_};
  if (kind_ == Kind::stream && can_record()) record(epoch_.fetch_add(1, std::memory_order_acq_rel));
}

bool Lane::can_wait() {
  const std::scoped_lock lock{mutex_};
  return kind_ == Kind::stream && can_record();
}

void Lane::wait(const Fences& fences) {
  const std::scoped_lock lock{mutex_};
  for (const auto& fence : fences) lanes_.device().wait(stream_, fence->event());
}

void Lane::begin_capture(const Lane& graph) {
  const std::scoped_lock lock{mutex_};
  if (in_capture()) throw InvalidInput{"the stream already has a capture scope"};
  // The epoch stays open, as what is stamped with it from here on was freed before now. The capture can then reuse it.
  const std::uint64_t epoch = stamp().epoch;
  if (!can_record()) {
    // It has joined another stream's capture. With no fence, what it freed before stays out of reach until the end.
    if (!lanes_.capturing()) {
      throw InvalidInput{"the stream is already capturing: open the scope before the capture begins"};
    }
  } else if (lanes_.device().is_idle(stream_)) {
    advance_to(epoch);
  } else {
    record(epoch);
  }
  active_.store(&graph, std::memory_order_release);
}

void Lane::end_capture() noexcept {
  const std::scoped_lock lock{mutex_};
  epoch_.fetch_add(1, std::memory_order_acq_rel);
  active_.store(this, std::memory_order_release);
}

Stamp Lane::stamp_past_capture() {
  const std::scoped_lock lock{mutex_};
  return {id_, stamp().epoch + (in_capture() ? 1 : 0)};
}

Label Lane::name_at(std::uint64_t epoch) const {
  const Label present = name();
  return epoch >= opened_at_.load(std::memory_order_relaxed) ? present : closed_name;
}

void Lane::open(StreamHandle stream, Label name) {
  const std::scoped_lock lock{mutex_};
  stream_ = stream;
  successors_.clear();
  opened_at_.store(epoch_.fetch_add(1, std::memory_order_acq_rel) + 1, std::memory_order_relaxed);
  name_.store(name, std::memory_order_release);
  open_.store(true, std::memory_order_release);
}

void Lane::close(bool lives_on) noexcept {
  const std::scoped_lock lock{mutex_};
  // The epoch stays open here too, so that the last fence also covers blocks that are freed later.
  const std::uint64_t epoch = stamp().epoch;
  if (lives_on) unseen_through_.store(epoch, std::memory_order_release);
  bool fenced = false;
  try {
    if (can_record()) {
      if (lanes_.device().is_idle(stream_)) {
        advance_to(epoch);
      } else {
        record(epoch);
      }
      fenced = true;
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the driver call has counted its error
  }
  if (!fenced) successors_ = {lanes_.anywhere().stamp()};
  open_.store(false, std::memory_order_release);
}

void Lane::close_after(std::vector<Stamp> launches) noexcept {
  const std::scoped_lock lock{mutex_};
  successors_ = std::move(launches);
  open_.store(false, std::memory_order_release);
}

}  // namespace tidemark::detail

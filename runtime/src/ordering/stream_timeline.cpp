#include "ordering/stream_timeline.hpp"

#include <algorithm>
#include <utility>

#include "tidemark/error.hpp"
#include "tidemark/open_captures.hpp"

#include "ordering/timelines.hpp"

namespace tidemark::detail {

namespace {

/// A sync point whose own fence has been dropped is covered by the next.
constexpr std::size_t max_fences = 64;

/// How many unfinished events polls leave on a busy stream. With only one, a host that runs ahead would get its memory
/// back in batches, and need twice as much.
constexpr std::size_t max_polled_fences = 16;

const Label closed_name{"(closed stream)"};

}  // namespace

StreamTimeline::StreamTimeline(Timelines& timelines, TimelineId id, Kind kind)
    : timelines_{timelines}, clock_{kind == Kind::framework ? timelines.context() : *this}, id_{id}, kind_{kind} {}

bool StreamTimeline::can_record() {
  if (!is_open() || kind_ == Kind::graph) return false;
  if (kind_ == Kind::context) return timelines_.can_record_context();
  return !in_scope() && !timelines_.device().is_capturing(handle());
}

/// Another thread may have begun a capture on the stream since can_record, which a query or an event would disturb.
bool StreamTimeline::unless_capturing(const std::function<bool()>& work) const {
  return open_captures::run_unless_on(static_cast<std::uintptr_t>(handle()), work);
}

bool StreamTimeline::is_idle() const {
  return unless_capturing([this] { return timelines_.device().is_idle(handle()); });
}

/// False if a capture has begun since can_record.
bool StreamTimeline::record(std::uint64_t epoch) {
  Device& device = timelines_.device();
  auto fence = std::make_shared<Fence>(device, SyncPoint{id_, epoch});
  if (kind_ == Kind::context) {
    if (!timelines_.record_context(*fence)) return false;
  } else {
    const bool recorded = unless_capturing([&] {
      device.record(fence->event(), handle());
      return true;
    });
    // A stream that joins a capture, by waiting for an event, is not announced.
    if (!recorded || (timelines_.capturing() && device.is_capturing(handle()))) return false;
  }
  if (fences_.size() == max_fences) fences_.erase(fences_.begin() + 1);
  fences_.push_back(std::move(fence));
  return true;
}

/// Finds that `epoch` is done, or else leaves an event behind it. False if it can do neither.
bool StreamTimeline::cover(std::uint64_t epoch) {
  if (!can_record()) return false;
  if (!is_idle()) return record(epoch);
  advance_to(epoch);
  return true;
}

void StreamTimeline::advance_to(std::uint64_t epoch) {
  completed_.store(std::max(epoch, completed()), std::memory_order_release);
  std::erase_if(fences_, [&](const auto& fence) { return fence->sync_point().epoch <= epoch; });
}

void StreamTimeline::drop_done_fences() {
  while (!fences_.empty() && fences_.front()->is_done()) advance_to(fences_.front()->sync_point().epoch);
}

void StreamTimeline::complete(std::uint64_t epoch) {
  const std::scoped_lock lock{mutex_};
  advance_to(epoch);
}

// NOLINTBEGIN(misc-no-recursion): a graph's successors are streams, and a stream's is the timeline of all work
std::uint64_t StreamTimeline::poll() {
  if (&clock_ != this) return clock_.poll();
  std::unique_lock lock{mutex_};
  const std::uint64_t epoch = sync_point().epoch;
  if (completed() == epoch) return epoch;

  if (!successors_.empty()) {
    const std::vector<SyncPoint> successors = successors_;
    lock.unlock();
    for (const SyncPoint successor : successors) {
      if (!timelines_.passed(successor) && timelines_[successor.timeline].poll() < successor.epoch) return completed();
    }
    complete(epoch);
    return epoch;
  }

  if (kind_ == Kind::context) {
    drop_done_fences();
    if (fences_.empty() && can_record() && record(end_epoch())) drop_done_fences();
    return completed();
  }

  const bool recordable = can_record();
  if (recordable) end_epoch();
  // The stream comes first, because its event reads as not done for a while even when nothing is ahead of it. But the
  // question would break a capture that is about to begin there, under the scope of another wrapper of the stream.
  if (recordable && !timelines_.capturing() && is_idle()) {
    advance_to(epoch);
    return epoch;
  }
  drop_done_fences();
  if (recordable && fences_.size() < max_polled_fences) record(epoch);
  return completed();
}

std::optional<Fences> StreamTimeline::fences_for(std::uint64_t epoch) {
  if (&clock_ != this) return clock_.fences_for(epoch);
  std::unique_lock lock{mutex_};
  if (epoch <= completed()) return Fences{};
  for (const auto& fence : fences_) {
    if (fence->sync_point().epoch >= epoch) return Fences{fence};
  }

  if (!successors_.empty()) {
    const std::vector<SyncPoint> successors = successors_;
    lock.unlock();
    Fences all;
    for (const SyncPoint successor : successors) {
      const std::optional<Fences> fences = timelines_[successor.timeline].fences_for(successor.epoch);
      if (!fences) return std::nullopt;
      all.insert(all.end(), fences->begin(), fences->end());
    }
    return all;
  }

  if (!can_record() || !record(end_epoch())) return std::nullopt;
  return Fences{fences_.back()};
}
// NOLINTEND(misc-no-recursion)

Fences StreamTimeline::newest_fence() {
  const std::scoped_lock lock{clock_.mutex_};
  return clock_.fences_.empty() ? Fences{} : Fences{clock_.fences_.back()};
}

void StreamTimeline::poll_for(std::uint64_t epoch) {
  {
    const std::scoped_lock lock{mutex_};
    drop_done_fences();
    const std::uint64_t covered = fences_.empty() ? completed() : fences_.back()->sync_point().epoch;
    if (covered >= epoch || fences_.size() >= max_polled_fences) return;
  }
  poll();
}

void StreamTimeline::fence() {
  const std::scoped_lock lock{mutex_};
  if (kind_ == Kind::stream && can_record()) record(end_epoch());
}

bool StreamTimeline::can_wait() {
  const std::scoped_lock lock{mutex_};
  return is_stream() && can_record() && (kind_ != Kind::framework || !timelines_.device().in_other_context());
}

void StreamTimeline::wait(const Fences& fences) {
  const std::scoped_lock lock{mutex_};
  for (const auto& fence : fences) fence->precede(handle());
}

bool StreamTimeline::try_wait(const Fences& fences) {
  const std::scoped_lock lock{mutex_};
  if (kind_ != Kind::stream || !can_record()) return false;
  for (const auto& fence : fences) fence->precede(handle());
  return true;
}

bool StreamTimeline::takes_part_in(CaptureId capture) {
  if (kind_ != Kind::stream || (capture == CaptureId::none && !in_scope())) return false;
  const std::scoped_lock lock{mutex_};
  return is_open() && timelines_.device().capture_of(handle()) == capture;
}

std::vector<SyncPoint> StreamTimeline::launch_streams() {
  const std::scoped_lock lock{mutex_};
  return launch_streams_;
}

void StreamTimeline::set_launch_streams(std::vector<SyncPoint> streams) {
  const std::scoped_lock lock{mutex_};
  launch_streams_ = std::move(streams);
}

bool StreamTimeline::is_capturing() {
  if (!may_capture()) return false;
  const std::scoped_lock lock{mutex_};
  return is_open() && timelines_.device().capture_of(handle()) != CaptureId::none;
}

void StreamTimeline::open_scope(const StreamTimeline& graph) {
  const std::scoped_lock lock{mutex_};
  if (in_scope()) throw InvalidInput{"the stream already has a capture scope"};
  // A stream's epoch stays open, as what is marked with it from here on was freed before now, so the capture can reuse
  // it. A framework's stream has been fenced already, with the whole context.
  const bool in_time = kind_ == Kind::framework ? can_record() : cover(sync_point().epoch);
  // A stream may have joined another's capture. With no fence, what it freed before stays out of reach until the end.
  if (capture() != CaptureId::none || (!in_time && !timelines_.capturing())) {
    throw InvalidInput{"the stream is already capturing: open the scope before the capture begins"};
  }
  in_scope_.store(true, std::memory_order_release);
  active_.store(&graph, std::memory_order_release);
}

void StreamTimeline::close_scope() noexcept {
  const std::scoped_lock lock{mutex_};
  end_epoch();
  active_.store(this, std::memory_order_release);
  in_scope_.store(false, std::memory_order_release);
}

SyncPoint StreamTimeline::sync_point_past_capture() {
  const std::scoped_lock lock{mutex_};
  return {id_, sync_point().epoch + (in_scope() ? 1 : 0)};
}

void StreamTimeline::divert(const StreamTimeline& graph, CaptureId capture) {
  const std::scoped_lock lock{mutex_};
  active_.store(&graph, std::memory_order_release);
  capture_.store(capture, std::memory_order_release);
}

void StreamTimeline::restore(CaptureId capture) noexcept {
  const std::scoped_lock lock{mutex_};
  if (this->capture() != capture) return;
  active_.store(this, std::memory_order_release);
  capture_.store(CaptureId::none, std::memory_order_release);
}

Label StreamTimeline::name_at(std::uint64_t epoch) const {
  const Label present = name();
  return epoch >= opened_at_.load(std::memory_order_relaxed) ? present : closed_name;
}

void StreamTimeline::open(StreamHandle stream, Label name) {
  restore(capture());
  const std::scoped_lock lock{mutex_};
  stream_.store(stream, std::memory_order_relaxed);
  may_capture_.store(kind_ == Kind::stream && !is_default_stream(stream), std::memory_order_relaxed);
  successors_.clear();
  opened_at_.store(end_epoch() + 1, std::memory_order_relaxed);
  name_.store(name, std::memory_order_release);
  open_.store(true, std::memory_order_release);
}

void StreamTimeline::close(bool lives_on) noexcept {
  const std::scoped_lock lock{mutex_};
  // The epoch stays open here too, so that the last fence also covers blocks that are freed later.
  const std::uint64_t epoch = sync_point().epoch;
  if (lives_on) untracked_through_.store(epoch, std::memory_order_release);
  if (kind_ == Kind::framework) return mark_closed();
  bool fenced = false;
  try {
    fenced = cover(epoch);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the driver call has counted its error
  }
  if (!fenced) successors_ = {timelines_.context().sync_point()};
  mark_closed();
}

void StreamTimeline::close_after(std::vector<SyncPoint> launches) noexcept {
  const std::scoped_lock lock{mutex_};
  successors_ = std::move(launches);
  mark_closed();
}

bool StreamTimeline::can_reopen() {
  return !is_open() && (kind_ == Kind::framework ? completed() : poll()) >= closed_at_.load(std::memory_order_acquire);
}

void StreamTimeline::mark_closed() {
  closed_at_.store(sync_point().epoch, std::memory_order_release);
  open_.store(false, std::memory_order_release);
}

}  // namespace tidemark::detail

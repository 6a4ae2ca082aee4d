// What a program asks of a buffer: accesses, pins and explicit moves.

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

#include "buffers/buffer_state.hpp"
#include "buffers/capture.hpp"
#include "buffers/claim.hpp"

namespace tidemark::detail {
namespace {

constexpr std::size_t max_threads = 16;

/// Three round trips. Fewer are the ordinary business of loading inputs and reading results.
constexpr unsigned reversals_to_bounce = 6;

const Label host_name{"host"};

constexpr Hold::Kind hold_for(Intent intent) { return intent == Intent::read ? Hold::Kind::read : Hold::Kind::write; }

}  // namespace

BufferState::Opened BufferState::open(const Request& request) {
  if (request.stream != nullptr) {
    refuse_capture(*request.stream);
    if (const Opened opened = open_if_in_order(request); opened.ticket != 0) return opened;
  }
  return open_after_others(request);
}

[[gnu::noinline]] BufferState::Opened BufferState::open_after_others(const Request& request) {
  Hold hold{.kind = hold_for(request.intent)};
  if (request.stream != nullptr) hold.stream = request.stream->handle;

  Lock held = lock_usable();
  if (holds_.conflict(hold) != nullptr || !is_ready(request)) [[unlikely]] {
    held.unlock();
    Claim claim{*this, request.stream, hold};
    check_allowed(request);
    prepare(request, Reason::demand);
    held = std::move(claim).finish();
  }
  hold.side = side_for(request.stream);
  return begin(held, request, hold);
}

BufferState::Opened BufferState::open_if_in_order(const Request& request) {
  const StreamState& stream = *request.stream;
  const bool writes = request.intent != Intent::read;
  if (!birth_.is_current()) return {nullptr, 0};
  const std::scoped_lock held{mutex_};
  const Hold hold{.kind = hold_for(request.intent),
                  .side = Side::device,
                  .stream = stream.handle,
                  .sync_point = stream.timeline.sync_point()};
  const bool current =
      writes ? coherence_.state() == Coherence::State::device && !constant_ : coherence_.current(Side::device);
  if (!current || is_away(&stream) || holds_.conflict(hold) != nullptr ||
      !mirror(Side::device).is_left_to(stream.timeline)) {
    return {nullptr, 0};
  }
  const std::uint64_t ticket = holds_.add(hold);
  commit(hold, request);
  return {mirror(Side::device).data, ticket};
}

void BufferState::check(const Request& request) {
  refuse_capture(*request.stream);
  Lock held = lock_usable();
  const Hold::Kind kind = is_away(request.stream) ? Hold::Kind::move : hold_for(request.intent);
  wait_for_turn(held, {.kind = kind, .stream = request.stream->handle});
  check_allowed(request);
}

bool BufferState::is_ready(const Request& request) {
  const Side side = side_for(request.stream);
  return !is_away(request.stream) && (!constant_ || request.intent == Intent::read) && mirror(side).data != nullptr &&
         coherence_.need(side, request.need(), request.whole) == Coherence::Need::nothing;
}

void BufferState::check_allowed(const Request& request) const {
  if (constant_ && request.intent != Intent::read) throw InvalidInput{name() + " is constant, and cannot be written"};
  if (coherence_.need(Side::host, request.need(), request.whole) == Coherence::Need::impossible) {
    throw InvalidInput{name() + " is read before anything was written to it; make it zeroed if zeros are meant"};
  }
}

void BufferState::refuse_capture(const StreamState& stream) const {
  if (is_capturing(stream)) [[unlikely]] {
    throw InvalidInput{fmt::format(
        "{} cannot be accessed on {} during a capture, as a graph's launches would pass it by: pin it, and open the "
        "access around the capture and around each launch",
        name(), quote(stream.name.text()))};
  }
}

void BufferState::wait_for_turn(Lock& held, const Hold& wanted) {
  while (const Hold* blocker = holds_.conflict(wanted)) {
    const Hold open = *blocker;
    if (holds_.wait(held, open)) continue;
    throw InvalidInput{fmt::format(
        "{} is still open for {} on {}, by {}", name(), open.kind == Hold::Kind::write ? "writing" : "reading",
        open.stream ? "the stream " + quote(timelines()[open.sync_point.timeline].name().text()) : "the host",
        open.thread == wanted.thread ? "this thread" : "a thread that is waiting for this one")};
  }
}

BufferState::Opened BufferState::begin(Lock& held, const Request& request, Hold& hold) {
  StreamTimeline* timeline = request.stream != nullptr ? &request.stream->timeline : nullptr;
  const std::vector<SyncPoint> hazards =
      mirror(hold.side).hazards(timelines(), timeline, hold.kind == Hold::Kind::write);
  if (timeline != nullptr) {
    if (!hazards.empty()) timelines().follow(*timeline, request.stream->handle, hazards);
    hold.sync_point = timeline->sync_point();
  }
  const Fences fences = timeline == nullptr && !hazards.empty() ? timelines().fences_for(hazards) : Fences{};
  const std::uint64_t ticket = holds_.add(hold);
  if (!fences.empty()) await_on_host(held, fences, ticket);

  // Only now does anything go stale, so an access that failed has lost nothing.
  commit(hold, request);
  return {mirror(hold.side).data, ticket};
}

/// The hold keeps the buffer as it is while its lock is let go.
void BufferState::await_on_host(Lock& held, const Fences& fences, std::uint64_t ticket) {
  const Timelines& device_timelines = timelines();
  held.unlock();
  try {
    device_timelines.await(fences);
    held = lock_usable();
  } catch (...) {
    close(ticket);
    throw;
  }
}

[[gnu::always_inline]] inline void BufferState::commit(const Hold& hold, const Request& request) {
  const bool writes = hold.kind == Hold::Kind::write;
  const Label stream = request.stream != nullptr ? request.stream->name : Label{};
  const std::uint64_t tick = touch();
  Mirror& side = mirror(hold.side);
  if (writes) {
    side.last_write = tick;
    side.written_by(hold.sync_point);
    last_writer_ = hold.stream ? stream : host_name;
    const Coherence::State before = coherence_.state();
    coherence_.written(hold.side);
    if (coherence_.state() != before) publish_status();
  } else {
    side.last_read = tick;
    if (hold.stream) side.read_by(hold.sync_point);
  }
  if (std::ranges::find(threads_, hold.thread) == threads_.end() && threads_.size() < max_threads) {
    threads_.push_back(hold.thread);
  }

  Use& use = last_uses_[(hold.stream ? 2U : 0U) + (writes ? 1U : 0U)];
  use = {stream, request.where, current_scope(), writes, true};
  if (events::wanted()) [[unlikely]] {
    report_use(use, false);
  }
}

std::uint64_t BufferState::touch() {
  const std::uint64_t tick = core_->mover.clock().tick();
  last_used_.store(tick, std::memory_order_relaxed);
  return tick;
}

void BufferState::note_use(const Hold& hold) {
  if (!hold.stream) return;
  StreamTimeline& timeline = timelines().following(hold.sync_point);
  const SyncPoint now = timeline.in_scope() ? timeline.sync_point_past_capture() : timeline.sync_point();
  if (now == hold.sync_point) return;  // as noted when it opened
  if (hold.kind == Hold::Kind::write) {
    mirror(hold.side).written_by(now);
  } else {
    mirror(hold.side).read_by(now);
  }
}

void BufferState::close(std::uint64_t ticket) noexcept {
  if (!birth_.is_current()) return;
  const Lock held{mutex_};
  note_use(holds_.remove(ticket));
}

void BufferState::note_bounce(Side to, std::source_location where) {
  if (std::exchange(last_pulled_to_, to) == opposite(to) && ++reversals_ >= reversals_to_bounce) {
    core_->mover.traffic().count_bounce(label_, where, bytes_, core_->reporter);
  }
}

std::uint64_t BufferState::pin() {
  const Lock held = lock_usable();
  return holds_.add({.kind = Hold::Kind::pin});
}

void BufferState::bring(const StreamState* stream, Reason reason) {
  const Request request{.stream = stream, .intent = Intent::read};
  if (bytes_ != 0 && coherence_.state() != Coherence::State::unwritten) {
    prepare(request, reason);
  } else if (is_away(stream)) {
    migrate(request, reason);
  }
  touch();
}

void BufferState::prefetch(const StreamState* stream) {
  const Claim claim{*this, stream, {.kind = Hold::Kind::copy}};
  bring(stream, Reason::prefetch);
}

void BufferState::relocate(const StreamState* stream) {
  const Claim claim{*this, stream, {.kind = Hold::Kind::move}};
  require_movable(stream == nullptr);
  bring(stream, Reason::relocate);
  if (only_side_) return;
  release(opposite(side_for(stream)));
  publish_status();
}

void BufferState::freeze(const StreamState& stream) {
  const Claim claim{*this, &stream, {.kind = Hold::Kind::copy}};
  if (lender_ != nullptr) throw InvalidInput{name() + " is in a workspace, and cannot be made constant"};
  if (bytes_ != 0) check_allowed({.stream = nullptr, .intent = Intent::read});
  bring(&stream, Reason::relocate);
  constant_ = true;
  core_->mover.residents(Side::device).remove(*this);
  publish_status();
}

}  // namespace tidemark::detail

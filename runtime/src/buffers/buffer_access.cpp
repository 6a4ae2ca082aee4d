// What a program asks of a buffer: accesses, pins and explicit moves.

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

#include "buffers/buffer_state.hpp"
#include "buffers/capture.hpp"
#include "buffers/migration_lock.hpp"

namespace tidemark::detail {
namespace {

/// Three round trips. Fewer are the ordinary business of loading inputs and reading results.
constexpr unsigned reversals_to_bounce = 6;

const Label host_name{"host"};

}  // namespace

BufferState::Opened BufferState::open(const Request& request) {
  if (request.stream != nullptr) {
    if (is_capturing(*request.stream)) [[unlikely]] {
      return open_captured(request);
    }
    if (const Opened opened = open_if_in_order(request); opened.ticket != 0) return opened;
  }
  return open_after_others(request);
}

BufferState::Opened BufferState::open_first(const StreamState& stream, bool is_captured) {
  const Request request{.stream = &stream, .intent = Intent::overwrite, .where = where_};
  return is_captured ? open_captured(request) : open_after_others(request);
}

[[gnu::noinline]] BufferState::Opened BufferState::open_after_others(const Request& request) {
  OpenAccess access{.kind = access_kind_for(request.intent)};
  if (request.stream != nullptr) access.stream = request.stream->handle;

  Lock held = lock_usable();
  if (graphs_.conflict_with(request.intent != Intent::read)) follow_launches(held, request);
  if (accesses_.conflict(access) != nullptr || !is_ready(request)) [[unlikely]] {
    held.unlock();
    MigrationLock migration{*this, request.stream, access};
    check_allowed(request);
    prepare(request, Reason::demand);
    held = std::move(migration).finish();
  }
  access.side = side_for(request.stream);
  return begin(held, request, access);
}

BufferState::Opened BufferState::open_if_in_order(const Request& request) {
  const StreamState& stream = *request.stream;
  const bool writes = request.intent != Intent::read;
  if (!birth_.is_current()) return {nullptr, 0};
  const std::scoped_lock held{mutex_};
  const OpenAccess access{.kind = access_kind_for(request.intent),
                          .side = Side::device,
                          .stream = stream.handle,
                          .sync_point = stream.timeline.sync_point()};
  const bool current =
      writes ? coherence_.state() == Coherence::State::device && !constant_ : coherence_.current(Side::device);
  if (!current || is_on_other_runtime(&stream) || accesses_.conflict(access) != nullptr ||
      !mirror(Side::device).is_last_used_by(stream.timeline) || graphs_.conflict_with(writes)) {
    return {nullptr, 0};
  }
  const std::uint64_t ticket = accesses_.add(access);
  commit(access, request);
  return {mirror(Side::device).data, ticket};
}

void BufferState::check(const Request& request) {
  Lock held = lock_usable();
  const OpenAccess::Kind kind =
      is_on_other_runtime(request.stream) ? OpenAccess::Kind::move : access_kind_for(request.intent);
  wait_for_conflicts(held, {.kind = kind, .stream = request.stream->handle});
  check_allowed(request);
  if (is_capturing(*request.stream)) check_capturable(request);
}

bool BufferState::is_ready(const Request& request) {
  const Side side = side_for(request.stream);
  return !is_on_other_runtime(request.stream) && (!constant_ || request.intent == Intent::read) &&
         mirror(side).data != nullptr &&
         coherence_.need(side, request.need(), request.whole) == Coherence::Need::nothing;
}

void BufferState::check_allowed(const Request& request) const {
  if (constant_ && request.intent != Intent::read) throw InvalidInput{name() + " is constant, and cannot be written"};
  if (coherence_.need(Side::host, request.need(), request.whole) == Coherence::Need::impossible) {
    throw InvalidInput{name() + " is read before anything was written to it; make it zeroed if zeros are meant"};
  }
}

void BufferState::wait_for_conflicts(Lock& held, const OpenAccess& wanted) {
  while (const OpenAccess* blocker = accesses_.conflict(wanted)) {
    const OpenAccess open = *blocker;
    if (accesses_.wait(held, open)) continue;
    throw InvalidInput{fmt::format(
        "{} is still open for {} on {}, by {}", name(), open.kind == OpenAccess::Kind::write ? "writing" : "reading",
        open.stream ? "the stream " + quote(timelines()[open.sync_point.timeline].name().text()) : "the host",
        open.thread == wanted.thread ? "this thread" : "a thread that is waiting for this one")};
  }
}

BufferState::Opened BufferState::begin(Lock& held, const Request& request, OpenAccess& access) {
  StreamTimeline* timeline = request.stream != nullptr ? &request.stream->timeline : nullptr;
  const std::vector<SyncPoint> hazards =
      mirror(access.side).hazards(timelines(), timeline, access.kind == OpenAccess::Kind::write);
  if (timeline != nullptr) {
    if (!hazards.empty()) timelines().follow(*timeline, request.stream->handle, hazards);
    access.sync_point = timeline->sync_point();
  }
  const Fences fences = timeline == nullptr && !hazards.empty() ? timelines().fences_for(hazards) : Fences{};
  return begin_after(held, fences, request, access);
}

BufferState::Opened BufferState::begin_after(Lock& held, const Fences& fences, const Request& request,
                                             const OpenAccess& access) {
  const std::uint64_t ticket = accesses_.add(access);
  if (!fences.empty()) await_on_host(held, fences, ticket);

  // Sides are marked stale only here, so an access that failed earlier has lost nothing.
  commit(access, request);
  return {mirror(access.side).data, ticket};
}

/// Waits with the buffer's lock released. The open access keeps the buffer unchanged meanwhile.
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

[[gnu::always_inline]] inline void BufferState::commit(const OpenAccess& access, const Request& request) {
  const bool writes = access.kind == OpenAccess::Kind::write;
  const Label stream = request.stream != nullptr ? request.stream->name : Label{};
  const std::uint64_t tick = touch();
  Mirror& side = mirror(access.side);
  if (writes) {
    side.last_write = tick;
    if (!access.is_captured) side.written_by(access.sync_point);
    last_writer_ = access.stream ? stream : host_name;
    const Coherence::State before = coherence_.state();
    coherence_.written(access.side);
    if (coherence_.state() != before) publish_status();
  } else {
    side.last_read = tick;
    if (access.stream && !access.is_captured) side.read_by(access.sync_point);
  }
  const auto is_place = [&](int thread) { return thread == access.thread || thread == 0; };
  if (const auto place = std::ranges::find_if(threads_, is_place); place != threads_.end()) *place = access.thread;

  Use& use = last_uses_[(access.stream ? 2U : 0U) + (writes ? 1U : 0U)];
  use = {stream, request.where, current_scope(), current_provenance(), writes, true};
  if (events::wanted()) [[unlikely]] {
    report_use(use, false);
  }
}

std::uint64_t BufferState::touch() {
  const std::uint64_t tick = core_->residency.clock().tick();
  last_used_.store(tick, std::memory_order_relaxed);
  return tick;
}

void BufferState::record_use(const OpenAccess& access) {
  if (!access.stream || access.is_captured) return;
  StreamTimeline& timeline = timelines().following(access.sync_point);
  const SyncPoint now = timeline.in_scope() ? timeline.sync_point_past_capture() : timeline.sync_point();
  if (now == access.sync_point) return;  // already recorded when the access opened
  if (access.kind == OpenAccess::Kind::write) {
    mirror(access.side).written_by(now);
  } else {
    mirror(access.side).read_by(now);
  }
}

void BufferState::close(std::uint64_t ticket) noexcept {
  if (!birth_.is_current()) return;
  Lock held{mutex_};
  OpenAccess& open = accesses_.find(ticket);
  record_use(open);
  if (graphs_.conflict_with(open.kind == OpenAccess::Kind::write)) [[unlikely]] {
    const OpenAccess closed = open;
    accesses_.remove(open);
    return return_to_graphs(held, closed);
  }
  accesses_.remove(open);
}

void BufferState::record_bounce(Side to, std::source_location where) {
  if (std::exchange(last_pulled_to_, to) == opposite(to) && ++reversals_ >= reversals_to_bounce) {
    core_->residency.counters().count_bounce(label_, where, bytes_, core_->reporter);
  }
}

std::uint64_t BufferState::pin() {
  const Lock held = lock_usable();
  return accesses_.add({.kind = OpenAccess::Kind::pin});
}

void BufferState::make_current(const StreamState* stream, Reason reason) {
  const Request request{.stream = stream, .intent = Intent::read};
  if (bytes_ != 0 && coherence_.state() != Coherence::State::unwritten) {
    prepare(request, reason);
  } else if (is_on_other_runtime(stream)) {
    migrate(request, reason);
  }
  touch();
}

void BufferState::prefetch(const StreamState* stream) {
  const MigrationLock migration{*this, stream, {.kind = OpenAccess::Kind::copy}};
  forget_finished_graphs();
  if (stream == nullptr && graphs_.conflict_with(false)) return;  // the next launch would make the copy stale
  make_current(stream, Reason::prefetch);
}

void BufferState::relocate(const StreamState* stream) {
  const MigrationLock migration{*this, stream, {.kind = OpenAccess::Kind::move}};
  require_movable(stream == nullptr);
  make_current(stream, Reason::relocate);
  if (only_side_) return;
  release(opposite(side_for(stream)));
  publish_status();
}

void BufferState::freeze(const StreamState& stream) {
  const MigrationLock migration{*this, &stream, {.kind = OpenAccess::Kind::copy}};
  if (arena_source_ != nullptr) throw InvalidInput{name() + " is in a workspace, and cannot be made constant"};
  if (graphs_.conflict_with(false) && !leave_graphs()) {
    throw InvalidInput{name() + " is written by a graph, and cannot be made constant"};
  }
  if (bytes_ != 0) check_allowed({.stream = nullptr, .intent = Intent::read});
  make_current(&stream, Reason::relocate);
  constant_ = true;
  core_->residency.lru(Side::device).remove(on_device_);
  core_->allocator.pool(MemoryKind::device).keep_awake(mirror(Side::device).data);
  publish_status();
}

}  // namespace tidemark::detail

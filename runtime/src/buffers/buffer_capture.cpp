// A buffer that graphs use. Until they are gone, its device side stays in place, and is current whenever no access on
// the host is open. If a graph writes the buffer, the host side is current only while one is.

#include <algorithm>
#include <iterator>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

#include "buffers/buffer_state.hpp"
#include "buffers/migration_lock.hpp"

namespace tidemark::detail {

void BufferState::check_capturable(const Request& request) const {
  const StreamState& stream = *request.stream;
  const auto refuse = [&](std::string_view why) {
    throw InvalidInput{
        fmt::format("{} cannot be accessed on {} during a capture, as {}", name(), quote(stream.name.text()), why)};
  };
  if (stream.is_foreign()) refuse("the stream is bare: make or borrow one");
  if (is_on_other_runtime(&stream)) refuse("it is on another runtime: prefetch it before the capture");
  if (arena_source_ != nullptr) refuse("its workspace will take the memory back: copy_out before the capture");
  const CaptureId capture = timelines().device().capture_of(stream.handle);
  if (capture == CaptureId::invalidated) refuse("the capture has failed");

  const bool needs_first_values = request.intent != Intent::overwrite || !request.whole || !graphs_.empty();
  if (made_in_capture_ && capture != CaptureId::none && request.intent != Intent::read && needs_first_values &&
      coherence_.state() != Coherence::State::unwritten) {
    refuse(
        "it was made during one, and no launch would restore the values that this changes: set them with work on the "
        "stream, or prefetch it before the capture");
  }
}

/// Nothing may be queued on the stream but the graph's own work. So whatever the access needs is done on the transfer
/// streams, and the host waits for it.
BufferState::Opened BufferState::open_captured(const Request& request) {
  const StreamState& stream = *request.stream;
  const bool writes = request.intent != Intent::read;
  OpenAccess access{
      .kind = access_kind_for(request.intent), .side = side_for(&stream), .stream = stream.handle, .is_captured = true};
  MigrationLock migration{*this, &stream, access};
  check_allowed(request);
  check_capturable(request);

  const CaptureId capture = timelines().device().capture_of(stream.handle);
  if (!stream.timeline.in_scope()) core_->allocator.graphs().follow(stream.timeline, capture);
  forget_finished_graphs();
  prepare_for_graph(request, capture);
  const Fences fences = fences_before_capture(access, stream.timeline, capture);
  graphs_.add(timelines(), stream.timeline, capture, writes);
  if (writes) made_in_capture_ = false;

  Lock held = std::move(migration).finish();
  access.sync_point = stream.timeline.sync_point();
  return begin_after(held, fences, request, access);
}

void BufferState::prepare_for_graph(const Request& request, CaptureId capture) {
  const Side side = side_for(request.stream);
  if (coherence_.state() != Coherence::State::unwritten) {
    // An upload into the old memory would have to follow its last use, which may be on the capturing stream.
    if (!coherence_.current(side) && accesses_.all().empty() && graphs_.empty()) release(side);
    // Even an overwrite needs the contents, as the buffer keeps them until the first launch.
    prepare({.stream = request.stream, .intent = Intent::read, .where = request.where}, Reason::demand);
  } else if (mirror(side).data == nullptr && request.intent == Intent::overwrite && request.whole) {
    // The graph's own memory may have served its earlier temporaries, so it suits only what each launch sets anew.
    install(side, {.data = new_mirror(*core_, side, request.stream->timeline).data});
    allocated_by_ = capture;
  } else {
    allocate(side, core_->residency.transfers().stream_to(side, {}).timeline(), &request.stream->timeline);
  }
}

/// What a capturing stream had queued earlier can be waited for only if a scope has fenced it. Otherwise the program
/// launches the graph after that work, as it must for its own kernels.
Fences BufferState::fences_before_capture(const OpenAccess& access, const StreamTimeline& stream, CaptureId capture) {
  const bool writes = access.kind == OpenAccess::Kind::write;
  std::vector<SyncPoint> uses = mirror(access.side).hazards(timelines(), nullptr, writes);
  if (!stream.in_scope()) {
    std::erase_if(uses, [&](SyncPoint use) { return timelines()[use.timeline].takes_part_in(capture); });
  }
  Fences fences = timelines().fences_for(uses);
  std::ranges::move(graphs_.fences_for_capture(timelines(), writes), std::back_inserter(fences));
  return fences;
}

void BufferState::forget_finished_graphs() {
  if (graphs_.empty()) return;
  core_->allocator.graphs().poll();
  graphs_.forget_finished(timelines());
}

bool BufferState::leave_graphs() {
  forget_finished_graphs();
  if (graphs_.any_live(timelines())) return false;
  std::vector<SyncPoint> ends;
  graphs_.append_ends(ends);
  timelines().await(timelines().fences_for(ends));
  graphs_ = {};
  return true;
}

void BufferState::follow_launches(Lock& held, const Request& request) {
  forget_finished_graphs();
  const bool writes = request.intent != Intent::read;
  Timelines& all = timelines();
  try {
    if (request.stream == nullptr) {
      all.await(graphs_.fences_for_host(all, writes), held);
    } else if (!is_on_other_runtime(request.stream)) {
      StreamTimeline& own = request.stream->timeline;
      all.follow(own, request.stream->handle, graphs_.launches_before(all, &own, writes));
    }
  } catch (const InvalidInput& error) {
    throw InvalidInput{fmt::format("{} is used by a graph, and {}", name(), error.what())};
  }
}

void BufferState::return_to_graphs(Lock& held, const OpenAccess& closed) noexcept {
  if (closed.is_captured || closed.kind == OpenAccess::Kind::pin) return;
  const bool wrote = closed.kind == OpenAccess::Kind::write;
  try {
    if (closed.stream) {
      const SyncPoint end = timelines().following(closed.sync_point).sync_point();
      return timelines().await(graphs_.order_launches_after(timelines(), end, wrote), held);
    }
    if (wrote && !only_side_ && !accesses_.any_write() && graphs_.any_live(timelines())) upload_for_graphs(held);
    if (graphs_.conflict_with(false) && !accesses_.any_on_host()) {
      coherence_.dropped(Side::host);
      publish_status();
    }
  } catch (const DriverShutDown&) {
    return;
  } catch (const Error& error) {
    diagnose(fmt::format("the graphs that use {} may miss an access to it: {}", name(), error.what()));
  }
}

/// The host waits for the upload, so that a launch on any stream finds the data.
void BufferState::upload_for_graphs(Lock& held) {
  held.unlock();
  MigrationLock migration{*this, nullptr, {.kind = OpenAccess::Kind::copy}};
  if (!coherence_.current(Side::device)) fetch(Side::device, Reason::prefetch);
  held = std::move(migration).finish();
  timelines().await(timelines().fences_for(mirror(Side::device).hazards(timelines(), nullptr, false)), held);
}

}  // namespace tidemark::detail

#include "ordering/timelines.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/open_captures.hpp"
#include "tidemark/units.hpp"

namespace tidemark::detail {

Timelines::Timelines(Device& device) : device_{device}, table_(id_bound) {
  open(StreamTimeline::Kind::context, {}, "bare");
}

StreamTimeline& Timelines::open(StreamTimeline::Kind kind, StreamHandle stream, Label name) {
  const std::scoped_lock lock{mutex_};
  for (StreamTimeline& timeline : timelines_) {
    if (timeline.kind() == kind && timeline.can_reopen()) {
      timeline.open(stream, name);
      return timeline;
    }
  }

  const auto id = static_cast<TimelineId>(timelines_.size() + 1);
  if (id == id_bound)
    throw InvalidInput{fmt::format("a runtime has at most {} streams and graphs at a time", max_count)};
  StreamTimeline& timeline = timelines_.emplace_back(*this, id, kind);
  timeline.open(stream, name);
  table_[id].store(&timeline, std::memory_order_release);
  return timeline;
}

std::shared_ptr<StreamTimeline> Timelines::open_framework(StreamHandle stream, Label name) {
  // Closed ones come back whenever the context is polled. That is left to misses for as long as there are ids to spare.
  if (table_[max_count / 8].load(std::memory_order_acquire) != nullptr) context().poll();
  return {&open(StreamTimeline::Kind::framework, stream, name),
          [](StreamTimeline* timeline) { timeline->close(true); }};
}

Fences Timelines::fences_for(std::span<const SyncPoint> sync_points) const {
  Fences all;
  for (const SyncPoint sync_point : sync_points) {
    if (passed(sync_point)) continue;
    StreamTimeline& timeline = (*this)[sync_point.timeline];
    const std::optional<Fences> fences = timeline.fences_for(sync_point.epoch);
    if (!fences) {
      throw InvalidInput{
          fmt::format("cannot wait for the stream {} during a graph capture", quote(timeline.name().text()))};
    }
    all.insert(all.end(), fences->begin(), fences->end());
  }
  return all;
}

void Timelines::follow(StreamTimeline& timeline, StreamHandle stream, std::span<const SyncPoint> sync_points) const {
  const Fences fences = fences_for(sync_points);
  if (fences.empty()) return;
  // An event recorded after the waits would tie this stream's earlier work to them. A pipeline of uploads, kernels and
  // downloads would then run one step at a time.
  timeline.fence();
  for (const auto& fence : fences) fence->precede(stream);
}

void Timelines::await(const Fences& fences) const {
  for (const auto& fence : fences) {
    fence->synchronize();
    (*this)[fence->sync_point().timeline].complete(fence->sync_point().epoch);
  }
}

void Timelines::await_all() {
  const std::scoped_lock lock{mutex_};
  for (StreamTimeline& timeline : timelines_) {
    // Other people's work, and their captures, are left alone unless a bare stream makes that impossible.
    if (&timeline == &context() && !bare_streams_.load()) continue;
    if (const std::optional<Fences> fences = timeline.fences_for(timeline.sync_point().epoch)) await(*fences);
  }
}

bool Timelines::capturing() const {
  if (scopes_.load() != 0) return true;
  const std::scoped_lock lock{lists_mutex_};
  return std::ranges::any_of(watches_, [](GraphWatch* watch) { return watch->is_capturing(); });
}

void Timelines::add_capture(GraphWatch& watch) {
  const std::scoped_lock lock{lists_mutex_};
  watches_.push_back(&watch);
}

void Timelines::remove_capture(GraphWatch& watch) noexcept {
  const std::scoped_lock lock{lists_mutex_};
  std::erase(watches_, &watch);
}

std::vector<std::shared_ptr<StreamTimeline>> Timelines::contexts() {
  std::vector all{unowned(context())};
  for (const Peer& peer : peers()) {
    if (const std::shared_ptr<Timelines> timelines = peer.timelines.lock())
      all.emplace_back(timelines, &timelines->context());
  }
  return all;
}

/// This is the last chance to fence what frameworks have freed so far, which can then be reused during the capture.
void Timelines::fence_before_capture(StreamHandle origin) {
  if (device_.is_capturing(origin)) return;
  for (const auto& timeline : contexts()) timeline->fences_for(timeline->sync_point().epoch);
}

void Timelines::count_scope() {
  ++scopes_;
  for (const auto& timeline : contexts()) timeline->finish_recording();
}

void Timelines::open_scope(StreamTimeline& stream, const StreamTimeline& graph) {
  if (stream.kind() == StreamTimeline::Kind::framework) fence_before_capture(stream.handle());
  stream.open_scope(graph);
  count_scope();
}

void Timelines::begin_foreign_capture(StreamHandle origin) {
  fence_before_capture(origin);
  count_scope();
}

void Timelines::close_scope(StreamTimeline& stream) noexcept {
  // The stream's epoch ends first, so that the context's next event covers the one that sync_point_past_capture gave.
  stream.close_scope();
  --scopes_;
}

void Timelines::add_peer(std::shared_ptr<Device> device, const std::shared_ptr<Timelines>& timelines) {
  const std::scoped_lock lock{lists_mutex_};
  std::erase_if(peers_, [&](const Peer& peer) {
    return peer.timelines.expired() ||
           (!peer.timelines.owner_before(timelines) && !timelines.owner_before(peer.timelines));
  });
  peers_.push_back({std::move(device), timelines});
}

std::vector<Timelines::Peer> Timelines::peers() {
  const std::scoped_lock lock{lists_mutex_};
  return peers_;
}

bool Timelines::finds_capture() {
  // The default stream answers for all blocking streams, whether or not they are known here.
  if (capturing() || device_.is_capturing(StreamHandle::process_default)) return true;
  for (TimelineId id = context().id() + 1; id < id_bound; ++id) {
    StreamTimeline* timeline = table_[id].load(std::memory_order_acquire);
    if (timeline == nullptr) break;
    if (timeline->is_capturing()) return true;
  }
  return false;
}

bool Timelines::can_record_context() {
  return !open_captures::any() && !finds_capture() && std::ranges::none_of(peers(), [](const Peer& peer) {
    const std::shared_ptr<Timelines> timelines = peer.timelines.lock();
    return timelines != nullptr && timelines->finds_capture();
  });
}

bool Timelines::record_context(Fence& fence) {
  const std::vector<Peer> others = peers();
  const auto cover = [&](const Peer& peer) { return peer.timelines.expired() || fence.cover(peer.device); };
  return open_captures::run_unless_any(
      [&] { return device_.record_all(fence.event()) && std::ranges::all_of(others, cover); });
}

}  // namespace tidemark::detail

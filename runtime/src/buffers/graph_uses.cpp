#include "buffers/graph_uses.hpp"

#include <algorithm>
#include <optional>
#include <utility>

namespace tidemark::detail {
namespace {

bool is_live(const Timelines& timelines, SyncPoint graph) {
  const StreamTimeline& timeline = timelines[graph.timeline];
  return timeline.is_held() && timeline.sync_point() == graph;
}

/// Within a capture, an event and a wait become an edge of the graph.
void add_edge(Device& device, const StreamTimeline& from, const StreamTimeline& to) {
  const Fence edge{device, {}};
  device.record(edge.event(), from.handle());
  edge.precede(to.handle());
}

}  // namespace

bool GraphUses::any_live(const Timelines& timelines) const {
  return std::ranges::any_of(uses_, [&](const Use& use) { return is_live(timelines, use.graph); });
}

void GraphUses::append_ends(std::vector<SyncPoint>& sync_points) const {
  for (const Use& use : uses_) sync_points.push_back(use.graph);
}

void GraphUses::add(const Timelines& timelines, const StreamTimeline& stream, CaptureId capture, bool writes) {
  for (const Use& use : uses_) {
    StreamTimeline& other = timelines[use.stream];
    if (&other != &stream && (writes || use.writes) && other.takes_part_in(capture)) {
      add_edge(timelines.device(), other, stream);
    }
  }
  const SyncPoint graph = stream.active().sync_point();
  if (const auto known = std::ranges::find(uses_, graph, &Use::graph); known != uses_.end()) {
    known->writes = known->writes || writes;
  } else {
    uses_.push_back({graph, stream.id(), stream.in_scope(), writes});
  }
  any_writer_ = any_writer_ || writes;
}

void GraphUses::forget_finished(const Timelines& timelines) {
  for (const Use& use : uses_) {
    if (!is_live(timelines, use.graph) && !timelines.passed(use.graph)) timelines[use.graph.timeline].poll();
  }
  std::erase_if(uses_, [&](const Use& use) { return timelines.passed(use.graph); });
  any_writer_ = std::ranges::any_of(uses_, &Use::writes);
}

std::vector<SyncPoint> GraphUses::launches_before(Timelines& timelines, const StreamTimeline* own, bool writes) const {
  std::vector<SyncPoint> launches;
  for (const Use& use : uses_) {
    if (!writes && !use.writes) continue;
    if (!is_live(timelines, use.graph)) {
      launches.push_back(use.graph);
      continue;
    }
    for (const SyncPoint first : timelines[use.graph.timeline].launch_streams()) {
      StreamTimeline& stream = timelines.following(first);
      // The context timeline covers many bare streams, so its work is not ordered with itself.
      if (&stream != own || !stream.is_stream()) launches.push_back(stream.sync_point_past_capture());
    }
  }
  return launches;
}

Fences GraphUses::fences_for_host(Timelines& timelines, bool writes) const {
  const auto may_run_anywhere = [&](const Use& use) { return !use.has_scope && (writes || use.writes); };
  if (std::ranges::any_of(uses_, may_run_anywhere)) {
    StreamTimeline& context = timelines.context();
    if (std::optional<Fences> fences = context.fences_for(context.sync_point().epoch)) return *std::move(fences);
  }
  return timelines.fences_for(launches_before(timelines, nullptr, writes));
}

Fences GraphUses::fences_for_capture(Timelines& timelines, bool writes) const {
  Fences all;
  for (const Use& use : uses_) {
    if (!writes && !use.writes) continue;
    for (const SyncPoint first : timelines[use.graph.timeline].launch_streams()) {
      StreamTimeline& stream = timelines.following(first);
      const Fences fences = stream.fences_for(stream.sync_point().epoch).value_or(Fences{});
      all.insert(all.end(), fences.begin(), fences.end());
    }
  }
  return all;
}

Fences GraphUses::order_launches_after(Timelines& timelines, SyncPoint access, bool writes) const {
  for (const SyncPoint launch : launches_before(timelines, &timelines[access.timeline], writes)) {
    StreamTimeline& stream = timelines[launch.timeline];
    if (!stream.is_open()) continue;
    if (Fences fences = timelines.fences_for({&access, 1}); !stream.try_wait(fences)) return fences;
  }
  return {};
}

}  // namespace tidemark::detail

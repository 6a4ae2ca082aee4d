#include "ordering/lanes.hpp"

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

namespace tidemark::detail {

Lanes::Lanes(Device& device) : device_{device}, table_(id_bound) { open(Lane::Kind::anywhere, {}, "bare"); }

Lane& Lanes::open(Lane::Kind kind, StreamHandle stream, Label name) {
  const std::scoped_lock lock{mutex_};
  for (Lane& lane : lanes_) {
    if (lane.kind() == kind && !lane.is_open() && lane.poll() == lane.stamp().epoch) {
      lane.open(stream, name);
      return lane;
    }
  }

  const auto id = static_cast<LaneId>(lanes_.size() + 1);
  if (id == id_bound) throw InvalidInput{fmt::format("a runtime has at most {} streams at a time", max_count)};
  Lane& lane = lanes_.emplace_back(*this, id, kind);
  lane.open(stream, name);
  table_[id].store(&lane, std::memory_order_release);
  return lane;
}

Fences Lanes::fences_for(std::span<const Stamp> stamps) const {
  Fences all;
  for (const Stamp stamp : stamps) {
    if (passed(stamp)) continue;
    Lane& lane = (*this)[stamp.lane];
    const std::optional<Fences> fences = lane.fences_for(stamp.epoch);
    if (!fences) {
      throw InvalidInput{
          fmt::format("cannot wait for the stream {} during a graph capture", quote(lane.name().text()))};
    }
    all.insert(all.end(), fences->begin(), fences->end());
  }
  return all;
}

void Lanes::follow(Lane& lane, StreamHandle stream, std::span<const Stamp> stamps) const {
  const Fences fences = fences_for(stamps);
  if (fences.empty()) return;
  // An event recorded after the waits would tie this stream's earlier work to them. A pipeline of uploads, kernels and
  // downloads would then run one step at a time.
  lane.fence();
  for (const auto& fence : fences) device_.wait(stream, fence->event());
}

void Lanes::await(const Fences& fences) const {
  for (const auto& fence : fences) {
    device_.synchronize(fence->event());
    (*this)[fence->stamp().lane].complete(fence->stamp().epoch);
  }
}

void Lanes::await_all() {
  const std::scoped_lock lock{mutex_};
  for (Lane& lane : lanes_) {
    // Other people's work, and their captures, are left alone unless a bare stream makes that impossible.
    if (&lane == &anywhere() && !bare_streams_.load()) continue;
    if (const std::optional<Fences> fences = lane.fences_for(lane.stamp().epoch)) await(*fences);
  }
}

void Lanes::begin_capture(Lane& stream, const Lane& graph) {
  stream.begin_capture(graph);
  ++captures_;
  // Taking its lock lets a device-wide record that is already under way finish before the capture begins.
  anywhere().complete(0);
}

void Lanes::end_capture(Lane& stream) noexcept {
  --captures_;
  stream.end_capture();
}

}  // namespace tidemark::detail

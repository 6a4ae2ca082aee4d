#include "ordering/lanes.hpp"

#include <fmt/format.h>

#include "tidemark/error.hpp"

namespace tidemark::detail {

Lanes::Lanes(Device& device) : device_{device}, table_(id_bound) { open(Lane::Kind::anywhere); }

Lane& Lanes::open(Lane::Kind kind, StreamHandle stream) {
  const std::lock_guard lock{mutex_};
  for (Lane& lane : lanes_) {
    if (lane.kind() == kind && !lane.is_open() && lane.poll() == lane.stamp().epoch) {
      lane.open(stream);
      return lane;
    }
  }

  const auto id = static_cast<LaneId>(lanes_.size() + 1);
  if (id == id_bound) throw InvalidInput{fmt::format("a runtime has at most {} streams at a time", max_count)};
  Lane& lane = lanes_.emplace_back(*this, id, kind);
  lane.open(stream);
  table_[id].store(&lane, std::memory_order_release);
  return lane;
}

void Lanes::await(const Fences& fences, std::unique_lock<std::mutex>* held) const {
  if (held != nullptr) held->unlock();
  for (const auto& fence : fences) {
    device_.synchronize(fence->event());
    (*this)[fence->stamp().lane].complete(fence->stamp().epoch);
  }
  if (held != nullptr) held->lock();
}

void Lanes::await_all() {
  const std::lock_guard lock{mutex_};
  for (Lane& lane : lanes_) {
    // Other people's work, and their captures, are left alone unless a bare stream makes that impossible.
    if (&lane == &anywhere() && !bare_streams_.load()) continue;
    if (const std::optional<Fences> fences = lane.fences_for(lane.stamp().epoch)) await(*fences, nullptr);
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

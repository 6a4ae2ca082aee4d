#include "ordering/lanes.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/open_captures.hpp"
#include "tidemark/units.hpp"

namespace tidemark::detail {

Lanes::Lanes(Device& device) : device_{device}, table_(id_bound) { open(Lane::Kind::anywhere, {}, "bare"); }

Lane& Lanes::open(Lane::Kind kind, StreamHandle stream, Label name) {
  const std::scoped_lock lock{mutex_};
  for (Lane& lane : lanes_) {
    if (lane.kind() == kind && lane.can_reopen()) {
      lane.open(stream, name);
      return lane;
    }
  }

  const auto id = static_cast<LaneId>(lanes_.size() + 1);
  if (id == id_bound)
    throw InvalidInput{fmt::format("a runtime has at most {} streams and graphs at a time", max_count)};
  Lane& lane = lanes_.emplace_back(*this, id, kind);
  lane.open(stream, name);
  table_[id].store(&lane, std::memory_order_release);
  return lane;
}

std::shared_ptr<Lane> Lanes::open_framework(StreamHandle stream, Label name) {
  // Closed ones come back whenever the context is polled. That is left to misses for as long as there are ids to spare.
  if (table_[max_count / 8].load(std::memory_order_acquire) != nullptr) anywhere().poll();
  return {&open(Lane::Kind::framework, stream, name), [](Lane* lane) { lane->close(true); }};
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
  for (const auto& fence : fences) fence->precede(stream);
}

void Lanes::await(const Fences& fences) const {
  for (const auto& fence : fences) {
    fence->synchronize();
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

bool Lanes::capturing() const {
  if (scopes_.load() != 0) return true;
  const std::scoped_lock lock{lists_mutex_};
  return std::ranges::any_of(watches_, [](GraphWatch* watch) { return watch->is_capturing(); });
}

void Lanes::add_capture(GraphWatch& watch) {
  const std::scoped_lock lock{lists_mutex_};
  watches_.push_back(&watch);
}

void Lanes::remove_capture(GraphWatch& watch) noexcept {
  const std::scoped_lock lock{lists_mutex_};
  std::erase(watches_, &watch);
}

void Lanes::open_scope(Lane& stream, const Lane& graph) {
  std::vector contexts{unowned(anywhere())};
  for (const Peer& peer : peers()) {
    if (const std::shared_ptr<Lanes> lanes = peer.lanes.lock()) contexts.emplace_back(lanes, &lanes->anywhere());
  }
  // This is the last chance to fence what frameworks have freed so far, which can then be reused during the capture.
  if (stream.kind() == Lane::Kind::framework && !device_.is_capturing(stream.handle())) {
    for (const auto& context : contexts) context->fences_for(context->stamp().epoch);
  }
  stream.open_scope(graph);
  ++scopes_;
  for (const auto& context : contexts) context->finish_recording();
}

void Lanes::close_scope(Lane& stream) noexcept {
  // The stream's epoch ends first, so that the context's next event covers the one that stamp_past_capture gave.
  stream.close_scope();
  --scopes_;
}

void Lanes::add_peer(std::shared_ptr<Device> device, const std::shared_ptr<Lanes>& lanes) {
  const std::scoped_lock lock{lists_mutex_};
  std::erase_if(peers_, [&](const Peer& peer) {
    return peer.lanes.expired() || (!peer.lanes.owner_before(lanes) && !lanes.owner_before(peer.lanes));
  });
  peers_.push_back({std::move(device), lanes});
}

std::vector<Lanes::Peer> Lanes::peers() {
  const std::scoped_lock lock{lists_mutex_};
  return peers_;
}

bool Lanes::finds_capture() {
  // The default stream answers for all blocking streams, whether or not they are known here.
  if (capturing() || device_.is_capturing(StreamHandle::process_default)) return true;
  for (LaneId id = anywhere().id() + 1; id < id_bound; ++id) {
    Lane* lane = table_[id].load(std::memory_order_acquire);
    if (lane == nullptr) break;
    if (lane->is_capturing()) return true;
  }
  return false;
}

bool Lanes::can_record_context() {
  return !open_captures::any() && !finds_capture() && std::ranges::none_of(peers(), [](const Peer& peer) {
    const std::shared_ptr<Lanes> lanes = peer.lanes.lock();
    return lanes != nullptr && lanes->finds_capture();
  });
}

bool Lanes::record_context(Fence& fence) {
  const std::vector<Peer> others = peers();
  const auto cover = [&](const Peer& peer) { return peer.lanes.expired() || fence.cover(peer.device); };
  return open_captures::run_unless_any(
      [&] { return device_.record_all(fence.event()) && std::ranges::all_of(others, cover); });
}

}  // namespace tidemark::detail

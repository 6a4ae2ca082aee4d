#include "buffers/transfer_streams.hpp"

#include <algorithm>

namespace tidemark::detail {
namespace {

bool is_among(const Blockers& blockers, const Lane* stream) {
  return std::ranges::find(blockers, stream) != blockers.end();
}

}  // namespace

TransferStream::TransferStream(Lanes& lanes, Side to)
    : device_{lanes.device()}, handle_{device_.create_stream()}, destination_{to} {
  try {
    lane_ = &lanes.open(Lane::Kind::stream, handle_, to == Side::device ? "uploads" : "downloads");
    lane_->promise_no_capture();
  } catch (...) {
    device_.destroy_stream(handle_);
    throw;
  }
}

TransferStream::~TransferStream() {
  lane_->close(false);
  device_.destroy_stream(handle_);
}

void TransferStream::note_waits(const Blockers& blockers) {
  std::erase_if(waits_, [&](const Wait& wait) { return wait.last <= lane_->completed(); });
  const std::uint64_t now = lane_->stamp().epoch;
  for (const Lane* stream : blockers) {
    if (const auto earlier = std::ranges::find(waits_, stream, &Wait::stream); earlier != waits_.end()) {
      earlier->last = now;
    } else {
      waits_.push_back({stream, now, now});
    }
  }
}

Blockers TransferStream::blockers_until(std::uint64_t epoch) const {
  Blockers blockers;
  for (const Wait& wait : waits_) {
    if (wait.first <= epoch && std::min(wait.last, epoch) > lane_->completed()) blockers.push_back(wait.stream);
  }
  return blockers;
}

Blockers TransferStreams::blockers_of(std::span<const Stamp> work) const {
  Blockers all;
  for (const Stamp stamp : work) {
    if (lanes_.passed(stamp)) continue;
    const auto copier = std::ranges::find(streams_, stamp.lane, [](const auto& stream) { return stream.lane().id(); });
    const Blockers own = copier != streams_.end() ? copier->blockers_until(stamp.epoch) : Blockers{&lanes_[stamp.lane]};
    for (const Lane* stream : own) {
      if (!is_among(all, stream)) all.push_back(stream);
    }
  }
  return all;
}

/// Of those that will do, the one that waits for the most, so that the others stay free for copies that wait for less.
TransferStream* TransferStreams::find_free(Side side, const Blockers& blockers) {
  TransferStream* best = nullptr;
  std::size_t most_waits = 0;
  for (TransferStream& stream : streams_) {
    if (stream.destination() != side) continue;
    const Blockers own = stream.blockers();
    if (!std::ranges::all_of(own, [&](const Lane* one) { return is_among(blockers, one); })) continue;
    if (best == nullptr || own.size() > most_waits) {
      best = &stream;
      most_waits = own.size();
    }
  }
  return best;
}

TransferStream& TransferStreams::stream_to(Side side, const Blockers& blockers) {
  if (TransferStream* stream = find_free(side, blockers)) return *stream;
  for (const TransferStream& stream : streams_) {
    if (stream.destination() == side) stream.lane().poll();
  }
  TransferStream* stream = find_free(side, blockers);
  return stream != nullptr ? *stream : streams_.emplace_back(lanes_, side);
}

const TransferStream& TransferStreams::stream_after(Side side, std::vector<Stamp> work) {
  const Blockers blockers = blockers_of(work);
  TransferStream& stream = stream_to(side, blockers);
  std::erase_if(work, [&](Stamp stamp) { return stamp.lane == stream.lane().id(); });
  lanes_.follow(stream.lane(), stream.handle(), work);
  stream.note_waits(blockers);
  return stream;
}

bool TransferStreams::would_stall(const Lane& waiter, std::span<const Stamp> work) const {
  // The lane of bare streams is many streams, so it is not in order with itself.
  const Lane* const own = waiter.kind() == Lane::Kind::stream ? &waiter : nullptr;
  const auto waits_for_another = [&](const Stamp& stamp) {
    return std::ranges::any_of(blockers_of({&stamp, 1}), [&](const Lane* stream) { return stream != own; });
  };
  return std::ranges::any_of(work, [&](const Stamp& stamp) {
    if (!waits_for_another(stamp)) return false;
    lanes_[stamp.lane].poll();
    return waits_for_another(stamp);
  });
}

}  // namespace tidemark::detail

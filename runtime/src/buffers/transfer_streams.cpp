#include "buffers/transfer_streams.hpp"

#include <algorithm>

namespace tidemark::detail {
namespace {

bool is_among(const Blockers& blockers, const StreamTimeline* stream) {
  return std::ranges::find(blockers, stream) != blockers.end();
}

}  // namespace

TransferStream::TransferStream(Timelines& timelines, Side to)
    : device_{timelines.device()}, handle_{device_.create_stream()}, destination_{to} {
  try {
    timeline_ = &timelines.open(StreamTimeline::Kind::stream, handle_, to == Side::device ? "uploads" : "downloads");
    timeline_->promise_no_capture();
  } catch (...) {
    device_.destroy_stream(handle_);
    throw;
  }
}

TransferStream::~TransferStream() {
  timeline_->close(false);
  device_.destroy_stream(handle_);
}

void TransferStream::record_waits(const Blockers& blockers) {
  std::erase_if(waits_, [&](const Wait& wait) { return wait.last <= timeline_->completed(); });
  const std::uint64_t now = timeline_->sync_point().epoch;
  for (const StreamTimeline* stream : blockers) {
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
    if (wait.first <= epoch && std::min(wait.last, epoch) > timeline_->completed()) blockers.push_back(wait.stream);
  }
  return blockers;
}

Blockers TransferStreams::blockers_of(std::span<const SyncPoint> work) const {
  Blockers all;
  for (const SyncPoint sync_point : work) {
    if (timelines_.passed(sync_point)) continue;
    const auto copier =
        std::ranges::find(streams_, sync_point.timeline, [](const auto& stream) { return stream.timeline().id(); });
    const Blockers own = copier != streams_.end() ? copier->blockers_until(sync_point.epoch)
                                                  : Blockers{&timelines_[sync_point.timeline]};
    for (const StreamTimeline* stream : own) {
      if (!is_among(all, stream)) all.push_back(stream);
    }
  }
  return all;
}

/// Among the suitable streams, picks the one with the most blockers. That leaves the others for copies with fewer.
TransferStream* TransferStreams::find_free(Side side, const Blockers& blockers) {
  TransferStream* best = nullptr;
  std::size_t most_waits = 0;
  for (TransferStream& stream : streams_) {
    if (stream.destination() != side) continue;
    const Blockers own = stream.blockers();
    if (!std::ranges::all_of(own, [&](const StreamTimeline* one) { return is_among(blockers, one); })) continue;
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
    if (stream.destination() == side) stream.timeline().poll();
  }
  TransferStream* stream = find_free(side, blockers);
  return stream != nullptr ? *stream : streams_.emplace_back(timelines_, side);
}

const TransferStream& TransferStreams::stream_after(Side side, std::vector<SyncPoint> work) {
  const Blockers blockers = blockers_of(work);
  TransferStream& stream = stream_to(side, blockers);
  std::erase_if(work, [&](SyncPoint sync_point) { return sync_point.timeline == stream.timeline().id(); });
  timelines_.follow(stream.timeline(), stream.handle(), work);
  stream.record_waits(blockers);
  return stream;
}

bool TransferStreams::would_stall(const StreamTimeline& waiter, std::span<const SyncPoint> work) const {
  // The context timeline covers many bare streams, so its work is not ordered with itself.
  const StreamTimeline* const own = waiter.kind() == StreamTimeline::Kind::stream ? &waiter : nullptr;
  const auto waits_for_another = [&](const SyncPoint& sync_point) {
    return std::ranges::any_of(blockers_of({&sync_point, 1}),
                               [&](const StreamTimeline* stream) { return stream != own; });
  };
  return std::ranges::any_of(work, [&](const SyncPoint& sync_point) {
    if (!waits_for_another(sync_point)) return false;
    timelines_[sync_point.timeline].poll();
    return waits_for_another(sync_point);
  });
}

}  // namespace tidemark::detail

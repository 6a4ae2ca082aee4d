#include "allocator/framework_stream.hpp"

namespace tidemark::detail {
namespace {

constexpr std::size_t max_predecessors = 16;

}  // namespace

FrameworkStream::FrameworkStream(Allocator& allocator, StreamHandle handle, Label name)
    : allocator_{allocator},
      handle_{handle},
      name_{name},
      timeline_{allocator.timelines().open_framework(handle, name)} {
  if (is_default_stream(handle)) lasting_ = timeline_.get();
}

/// Asking for the id would break a capture, during which the timeline therefore stays as it is.
CaptureId FrameworkStream::identify() {
  Device& device = allocator_.device();
  const CaptureId capture = device.capture_of(handle_);
  if (capture != CaptureId::none) return capture;
  const std::uint64_t id = device.stream_id(handle_);
  if (id_ && id != *id_ && may_replace_timeline()) {
    predecessors_.push_back(timeline_->sync_point());
    timeline_ = allocator_.timelines().open_framework(handle_, name_);
  }
  id_ = id;
  if (is_lasting_.load()) lasting_.store(timeline_.get(), std::memory_order_release);
  return capture;
}

/// The per-thread handle always gets a new timeline, as the frameworks' pools also tell threads apart.
bool FrameworkStream::may_replace_timeline() {
  if (predecessors_.size() >= max_predecessors) timeline_->poll();
  std::erase_if(predecessors_, [&](SyncPoint sync_point) { return allocator_.timelines().passed(sync_point); });
  return predecessors_.size() < max_predecessors || handle_ == StreamHandle::per_thread;
}

std::shared_ptr<StreamTimeline> FrameworkStream::timeline() {
  if (StreamTimeline* lasting = lasting_timeline()) return unowned(*lasting);
  const std::scoped_lock lock{mutex_};
  if (timeline_->in_scope()) return timeline_;
  const CaptureId capture = identify();
  allocator_.graphs().follow(*timeline_, capture);
  return timeline_;
}

std::shared_ptr<StreamTimeline> FrameworkStream::timeline_for_scope() {
  const std::scoped_lock lock{mutex_};
  if (lasting_.load() == nullptr && !timeline_->in_scope()) identify();
  return timeline_;
}

}  // namespace tidemark::detail

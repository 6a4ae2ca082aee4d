#include "allocator/framework_stream.hpp"

namespace tidemark::detail {
namespace {

constexpr std::size_t max_predecessors = 16;

}  // namespace

FrameworkStream::FrameworkStream(Allocator& allocator, StreamHandle handle, Label name)
    : allocator_{allocator}, handle_{handle}, name_{name}, lane_{allocator.lanes().open_framework(handle, name)} {}

/// Asking for the id would break a capture, during which the lane therefore stays as it is.
CaptureId FrameworkStream::identify() {
  Device& device = allocator_.device();
  const CaptureId capture = device.capture_of(handle_);
  if (capture != CaptureId::none) return capture;
  const std::uint64_t id = device.stream_id(handle_);
  if (id_ && id != *id_ && may_replace_lane()) {
    predecessors_.push_back(lane_->stamp());
    lane_ = allocator_.lanes().open_framework(handle_, name_);
  }
  id_ = id;
  return capture;
}

/// Threads that share the per-thread handle are never the same stream, to the frameworks either.
bool FrameworkStream::may_replace_lane() {
  if (predecessors_.size() >= max_predecessors) lane_->poll();
  std::erase_if(predecessors_, [&](Stamp stamp) { return allocator_.lanes().passed(stamp); });
  return predecessors_.size() < max_predecessors || handle_ == StreamHandle::per_thread;
}

std::shared_ptr<Lane> FrameworkStream::lane() {
  if (is_default_stream(handle_)) return unowned(*lane_);
  const std::scoped_lock lock{mutex_};
  if (lane_->in_scope()) return lane_;
  const CaptureId capture = identify();
  allocator_.graphs().follow(*lane_, capture);
  return lane_;
}

std::shared_ptr<Lane> FrameworkStream::lane_for_scope() {
  const std::scoped_lock lock{mutex_};
  if (!is_default_stream(handle_) && !lane_->in_scope()) identify();
  return lane_;
}

}  // namespace tidemark::detail

#include "tidemark/stream.hpp"

#include <tuple>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

#include "api/calls.hpp"
#include "api/counted_apart.hpp"
#include "api/describe.hpp"
#include "buffers/stream_state.hpp"

namespace tidemark {
namespace detail {

// Every Allocation shares the core through its stream, whose count has a cache line to itself.
StreamState::StreamState(const std::shared_ptr<Core>& owner, StreamHandle stream, Ownership how,
                         std::string_view stream_name)
    : core{counted_apart<64>(owner)},
      handle{stream},
      ownership{how},
      name{stream_name},
      timeline{is_foreign() ? owner->allocator.timelines().use_context()
                            : owner->allocator.timelines().open(StreamTimeline::Kind::stream, stream, name)},
      framework{how == Ownership::framework ? std::make_unique<FrameworkStream>(owner->allocator, stream, name)
                                            : nullptr} {}

StreamState::~StreamState() {
  if (core->allocator.forked()) std::ignore = framework.release();  // its timeline's lock may have been inherited held
  if (is_foreign() || core->allocator.forked()) return;
  const CallScope scope{calls::release_stream};
  describe(scope, *this);
  core->streams.remove(*this);
  delete extension.load();
  timeline.close(ownership == Ownership::borrowed);
  if (ownership == Ownership::owned) core->allocator.device().destroy_stream(handle);
}

std::shared_ptr<StreamTimeline> StreamState::timeline_for_blocks() const {
  core->allocator.require_own_process();
  return framework != nullptr ? framework->timeline() : core->allocator.graphs().timeline_of_bare(handle);
}

[[gnu::noinline]] void StreamState::refuse_other_runtime() const {
  throw InvalidInput{fmt::format("the stream {} belongs to another runtime, on {}", quote(name.text()),
                                 core->allocator.device().info().name)};
}

}  // namespace detail

StreamHandle Stream::handle() const noexcept { return state_->handle; }

std::string_view Stream::name() const noexcept { return state_->name.text(); }

void Stream::promise_no_capture() const noexcept { state_->timeline.promise_no_capture(); }

void Stream::synchronize() const {
  const CallScope scope{calls::synchronize};
  describe(scope, *state_);
  state_->core->allocator.require_own_process();
  state_->core->allocator.device().synchronize(state_->handle);
}

}  // namespace tidemark

#include "tidemark/stream.hpp"

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

#include "api/calls.hpp"
#include "api/stream_state.hpp"

namespace tidemark {
namespace detail {
namespace {

std::shared_ptr<Allocator> counted_apart(const std::shared_ptr<Allocator>& allocator) {
  struct alignas(64) Holder {
    std::shared_ptr<Allocator> allocator;
  };
  return {std::make_shared<Holder>(Holder{allocator}), allocator.get()};
}

}  // namespace

StreamState::StreamState(const std::shared_ptr<Allocator>& owner, StreamHandle stream, Tenure how,
                         std::string_view stream_name)
    : allocator{counted_apart(owner)},
      handle{stream},
      tenure{how},
      name{stream_name},
      lane{how == Tenure::bare ? owner->lanes().open_anywhere() : owner->lanes().open(Lane::Kind::stream, stream)} {}

StreamState::~StreamState() {
  if (tenure == Tenure::bare || allocator->forked()) return;
  const CallScope scope{calls::release_stream};
  lane.close(tenure == Tenure::borrowed);
  if (tenure == Tenure::owned) allocator->device().destroy_stream(handle);
}

void StreamState::refuse_other_runtime() const {
  throw InvalidInput{
      fmt::format("the stream {} belongs to another runtime, on {}", quote(name), allocator->device().info().name)};
}

}  // namespace detail

StreamHandle Stream::handle() const noexcept { return state_->handle; }

std::string_view Stream::name() const noexcept { return state_->name; }

void Stream::synchronize() const {
  const CallScope scope{calls::synchronize};
  state_->allocator->require_own_process();
  state_->allocator->device().synchronize(state_->handle);
}

}  // namespace tidemark

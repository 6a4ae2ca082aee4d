#include "tidemark/buffer.hpp"

#include <array>
#include <utility>

#include <fmt/format.h>

#include "tidemark/error.hpp"

#include "api/calls.hpp"
#include "api/counted_apart.hpp"
#include "api/describe.hpp"
#include "api/internals.hpp"
#include "buffers/buffer_state.hpp"

namespace tidemark {
namespace {

using detail::Intent;
using detail::Internals;

const detail::StreamState* stream_of(Place place) {
  return place.stream() != nullptr ? &Internals::state(*place.stream()) : nullptr;
}

const Call& call_for(Intent intent) {
  static constexpr std::array by_intent{&calls::read, &calls::write, &calls::overwrite};
  return *by_intent[static_cast<std::size_t>(intent)];
}

}  // namespace

AnyBuffer detail::make_buffer(std::shared_ptr<Core> core, ElementType type, std::size_t size,
                              const BufferOptions& options) {
  const CallScope scope{calls::make_buffer};
  scope.describe([&](CallLine& line) {
    describe(line, core->allocator.device()).argument("type", to_string(type)).argument("size", size);
    line.argument("label", options.label.text());
  });
  std::shared_ptr<BufferState> state = BufferState::create(std::move(core), type, size, options);
  scope.result(state->id());
  return Internals::buffer(std::move(state));
}

detail::BufferHold::~BufferHold() {
  if (buffer_ != nullptr) buffer_->close(ticket_);
}

// A workspace and the LRU lists share the state too. They are left out of the count, which then says who can reach it.
AnyBuffer::AnyBuffer(std::shared_ptr<detail::BufferState> state)
    : state_{detail::counted_apart(std::move(state))},
      type_{state_->type()},
      element_size_{element_size(type_)},
      size_{state_->size()} {}

BufferInfo AnyBuffer::info() const {
  const CallScope scope{calls::buffer_info};
  describe(scope, *this);
  return state_->info();
}

AnyBuffer AnyBuffer::view(std::size_t offset, std::size_t size) const {
  if (offset > size_ || size > size_ - offset) {
    throw InvalidInput{
        fmt::format("a view of {} elements from {} on does not fit in {} of {}", size, offset, size_, state_->name())};
  }
  AnyBuffer part = *this;
  part.offset_ += offset;
  part.size_ = size;
  return part;
}

AnyBuffer AnyBuffer::like(const BufferOptions& options) const {
  return detail::make_buffer(state_->core(), type_, size_, options);
}

void AnyBuffer::require_type(ElementType type) const {
  if (type == type_) return;
  throw InvalidInput{fmt::format("{} holds {}, not {}", state_->name(), to_string(type_), to_string(type))};
}

Access<std::byte> AnyBuffer::open(Place place, Intent intent, std::source_location where) const {
  const CallScope scope{call_for(intent)};
  describe(scope, *this, place);
  if (size_ == 0) return {{nullptr, 0}, nullptr, 0};
  const auto [data, ticket] = state_->open({stream_of(place), intent, size_ == state_->size(), where});
  return {{state_, ticket}, scope.result(data + offset_ * element_size_), size_bytes()};
}

void AnyBuffer::prefetch(Place place) const {
  const CallScope scope{calls::prefetch};
  describe(scope, *this, place);
  state_->prefetch(stream_of(place));
}

void AnyBuffer::relocate(Place place) const {
  const CallScope scope{calls::relocate};
  describe(scope, *this, place);
  state_->relocate(stream_of(place));
}

Pin AnyBuffer::pin() const {
  const CallScope scope{calls::pin};
  describe(scope, *this);
  return Pin{{state_, state_->pin()}};
}

void AnyBuffer::freeze(const Stream& stream) const {
  const CallScope scope{calls::freeze};
  describe(scope, *this, stream);
  state_->freeze(Internals::state(stream));
}

}  // namespace tidemark

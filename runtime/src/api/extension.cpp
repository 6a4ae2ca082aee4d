#include "tidemark/extension.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "api/internals.hpp"
#include "buffers/buffer_state.hpp"
#include "buffers/capture.hpp"

namespace tidemark::detail {
namespace {

using Part = JointAccess::Part;

BufferState& state_of(const Part& part) { return *Internals::state(*part.buffer); }

BufferState::Request request_for(const Part& part, const StreamState& stream, std::source_location where) {
  return {&stream, part.intent, part.buffer->size() == state_of(part).size(), where, part.reads};
}

bool take(Part& part, BufferState::Opened opened) {
  part.ticket = opened.ticket;
  if (opened.ticket == 0) return false;
  part.data = opened.data + Internals::byte_offset(*part.buffer);
  return true;
}

/// Of the parts not yet open, the first in the order of buffers. A buffer's write comes before its reads, since two
/// readers that both went on to write would wait for each other.
Part& next_to_open(std::span<Part> parts) {
  return *std::ranges::min_element(parts, {}, [](const Part& part) {
    return std::tuple{part.ticket != 0, state_of(part).id(), part.intent == Intent::read};
  });
}

}  // namespace

std::shared_ptr<Extension> runtime_extension(const RuntimeRef& runtime,
                                             std::shared_ptr<Extension> (*make)(const RuntimeRef&)) {
  return Internals::core(runtime)->extension.get([&] { return make(runtime); });
}

Extension& stream_extension(const Stream& stream, std::unique_ptr<Extension> (*make)(const Stream&)) {
  const StreamState& state = Internals::state(stream);
  state.core->allocator.require_own_process();
  Extension* extension = state.extension.load(std::memory_order_acquire);
  if (extension != nullptr) [[likely]] {
    return *extension;
  }
  if (state.is_foreign()) {
    throw InvalidInput{"ops cannot run on a bare or per-thread stream: use one from make_stream or borrow_stream"};
  }
  std::unique_ptr<Extension> made = make(stream);
  return state.extension.compare_exchange_strong(extension, made.get()) ? *made.release() : *extension;
}

Label device_name(const Stream& stream) noexcept { return Internals::state(stream).core->reporter.device(); }

bool is_capturing(const Stream& stream) { return is_capturing(Internals::state(stream)); }

PoolStats pool_stats(const Stream& stream) {
  return Internals::state(stream).core->allocator.pool(MemoryKind::device).stats();
}

CheckSettings check_settings(const Stream& stream) noexcept {
  const CheckState& checks = Internals::state(stream).core->checks;
  return {checks.locality_mode, checks.finite};
}

bool same_array(const AnyBuffer& a, const AnyBuffer& b) noexcept { return Internals::state(a) == Internals::state(b); }

bool is_spare(const AnyBuffer& buffer, const Stream& stream) {
  const std::shared_ptr<BufferState>& state = Internals::state(buffer);
  return state.use_count() == 1 && state->is_reusable_on(Internals::state(stream));
}

NewBuffer open_new_buffer(const Stream& stream, bool is_captured, ElementType type, std::size_t size,
                          const BufferOptions& options) {
  const StreamState& on = Internals::state(stream);
  std::shared_ptr<BufferState> state = BufferState::create(on.core, type, size, options);
  if (size == 0) return {Internals::buffer(std::move(state)), {{nullptr, 0}, nullptr, 0}};
  const auto [data, ticket] = state->open_first(on, is_captured);
  const std::size_t bytes = state->bytes();
  BufferHold hold{state, ticket};
  return {Internals::buffer(std::move(state)), {std::move(hold), data, bytes}};
}

JointAccess::JointAccess(std::span<Part> parts, const Stream& stream, std::source_location where)
    : parts_{parts}, is_captured_{is_capturing(Internals::state(stream))} {
  // Nearly always nothing has to be waited for, and then the order is of no account. A recording would show a first
  // attempt that is given up as accesses too many.
  const StreamState& on = Internals::state(stream);
  std::size_t opened = 0;
  if (!events::wanted() && !is_captured_) [[likely]] {
    for (; opened < parts.size(); ++opened) {
      Part& part = parts[opened];
      if (!take(part, state_of(part).open_if_in_order({&on, part.intent, true, where}))) break;
    }
  }
  if (opened != parts.size()) open_in_turn(opened, stream, where);
}

void JointAccess::open_in_turn(std::size_t opened, const Stream& stream, std::source_location where) {
  for (Part& part : parts_.subspan(opened)) part.ticket = 0;
  close();

  const StreamState& on = Internals::state(stream);
  bool discards = false;
  for (Part& part : parts_) {
    if (part.reads) continue;
    part.reads = std::ranges::any_of(
        parts_, [&](const Part& other) { return other.reads && &state_of(other) == &state_of(part); });
    if (part.reads) part.intent = Intent::write;
    discards = discards || part.intent == Intent::overwrite;
  }
  if (discards) {
    for (const Part& part : parts_) state_of(part).check(request_for(part, on, where));
  }

  try {
    for (std::size_t left = parts_.size(); left > 0; --left) {
      Part& part = next_to_open(parts_);
      take(part, state_of(part).open(request_for(part, on, where)));
    }
  } catch (...) {
    close();
    throw;
  }
}

[[gnu::flatten]] void JointAccess::close() noexcept {
  for (Part& part : parts_) {
    if (part.ticket != 0) state_of(part).close(std::exchange(part.ticket, 0));
  }
}

}  // namespace tidemark::detail

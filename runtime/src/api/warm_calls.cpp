#include "api/warm_calls.hpp"

#include "tidemark/calls/inline_call_scope.hpp"

#include "api/calls.hpp"
#include "api/describe.hpp"

namespace tidemark::detail {
namespace {

[[gnu::noinline]] void* allocate_on_foreign(Core& core, std::size_t bytes, const StreamState& stream,
                                            const AllocationOptions& options) {
  return core.allocate(bytes, *stream.timeline_for_blocks(), options);
}

void* allocate_on(Core& core, std::size_t bytes, const StreamState& stream, const AllocationOptions& options) {
  const StreamTimeline& timeline = stream.timeline_in(core.allocator);
  return stream.is_foreign() ? allocate_on_foreign(core, bytes, stream, options)
                             : core.allocate(bytes, timeline, options);
}

[[gnu::noinline]] void* try_on_foreign(Allocator& allocator, std::size_t bytes, const StreamState& stream,
                                       const AllocationOptions& options) {
  return allocator.allocate(bytes, *stream.timeline_for_blocks(), options, OnShortage::return_null);
}

[[gnu::noinline]] void free_on_foreign(Allocator& allocator, void* block, const StreamState& stream) {
  allocator.free_on(block, *stream.timeline_for_blocks());
}

void free_on(Allocator& allocator, void* block, const StreamState& stream) {
  if (stream.is_foreign()) return free_on_foreign(allocator, block, stream);
  allocator.free_on(block, stream.timeline);
}

void describe_request(CallLine& line, std::size_t bytes, const StreamState& stream, const AllocationOptions& options) {
  describe(line, stream).argument("bytes", bytes).argument("label", options.label.text());
  line.argument("kind", to_string(options.kind)).argument("alignment", options.alignment);
}

// For a thread's first call, and for any while there is a call log or an NVTX tool.

[[gnu::noinline]] void* allocate_in_full_scope(Core& core, std::size_t bytes, const StreamState& stream,
                                               const AllocationOptions& options) {
  const CallScope scope{calls::allocate};
  scope.describe([&](CallLine& line) { describe_request(line, bytes, stream, options); });
  return scope.result(allocate_on(core, bytes, stream, options));
}

[[gnu::noinline]] void* try_in_full_scope(Allocator& allocator, std::size_t bytes, const StreamState& stream,
                                          const AllocationOptions& options) {
  const CallScope scope{calls::allocate};
  scope.describe([&](CallLine& line) { describe_request(line, bytes, stream, options); });
  return scope.result(try_on_foreign(allocator, bytes, stream, options));
}

[[gnu::noinline]] bool free_in_full_scope(Allocator& allocator, void* block) noexcept {
  CallScope scope{calls::free};
  scope.describe([&](CallLine& line) { describe(line, allocator.device()).argument("block", block); });
  const bool freed = allocator.free(block);
  if (!freed) scope.fail();
  return freed;
}

[[gnu::noinline]] void free_on_in_full_scope(Allocator& allocator, void* block, const StreamState& stream) {
  const CallScope scope{calls::free};
  scope.describe([&](CallLine& line) { describe(line, stream).argument("block", block); });
  free_on(allocator, block, stream);
}

}  // namespace

// All that these reach is compiled into them, unless it is marked noinline. They have no array for a stack
// protector to guard.

[[gnu::flatten, gnu::noinline, gnu::no_stack_protector]] void* timed_allocate(Core& core, std::size_t bytes,
                                                                              const StreamState& stream,
                                                                              const AllocationOptions& options) {
  if (!InlineCallScope::suffices()) [[unlikely]] {
    return allocate_in_full_scope(core, bytes, stream, options);
  }
  const InlineCallScope scope{calls::allocate};
  try {
    return allocate_on(core, bytes, stream, options);
  } catch (...) {
    scope.fail();
    throw;
  }
}

[[gnu::flatten, gnu::noinline, gnu::no_stack_protector]] void* timed_try_allocate(Allocator& allocator,
                                                                                  std::size_t bytes,
                                                                                  const StreamState& stream,
                                                                                  const AllocationOptions& options) {
  if (!InlineCallScope::suffices()) [[unlikely]] {
    return try_in_full_scope(allocator, bytes, stream, options);
  }
  const InlineCallScope scope{calls::allocate};
  try {
    allocator.require_own_process();
    const StreamTimeline* lasting = stream.framework->lasting_timeline();
    return lasting != nullptr ? allocator.allocate(bytes, *lasting, options, OnShortage::return_null)
                              : try_on_foreign(allocator, bytes, stream, options);
  } catch (...) {
    scope.fail();
    throw;
  }
}

[[gnu::flatten, gnu::noinline, gnu::no_stack_protector]] bool timed_free(Allocator& allocator, void* block) noexcept {
  if (!InlineCallScope::suffices()) [[unlikely]] {
    return free_in_full_scope(allocator, block);
  }
  const InlineCallScope scope{calls::free};
  const bool freed = allocator.free(block);
  if (!freed) scope.fail();
  return freed;
}

[[gnu::flatten, gnu::noinline, gnu::no_stack_protector]] void timed_free_on(Allocator& allocator, void* block,
                                                                            const StreamState& stream) {
  if (!InlineCallScope::suffices()) [[unlikely]] {
    return free_on_in_full_scope(allocator, block, stream);
  }
  const InlineCallScope scope{calls::free};
  try {
    free_on(allocator, block, stream);
  } catch (...) {
    scope.fail();
    throw;
  }
}

}  // namespace tidemark::detail

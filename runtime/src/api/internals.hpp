#pragma once

#include <memory>
#include <utility>

#include "tidemark/buffer.hpp"
#include "tidemark/runtime.hpp"
#include "tidemark/runtime_ref.hpp"
#include "tidemark/stream.hpp"

#include "buffers/core.hpp"
#include "buffers/stream_state.hpp"

namespace tidemark::detail {

/// The one way from the public handles to what is behind them, and back.
struct Internals {
  /// Throws in a forked child.
  static const std::shared_ptr<Core>& core(const Runtime& runtime);
  static const std::shared_ptr<Core>& core(const RuntimeRef& runtime) {
    runtime.core_->allocator.require_own_process();
    return runtime.core_;
  }
  static const StreamState& state(const Stream& stream) { return *stream.state_; }
  static const std::shared_ptr<BufferState>& state(const AnyBuffer& buffer) { return buffer.state_; }
  static std::size_t byte_offset(const AnyBuffer& buffer) { return buffer.offset_ * buffer.element_size_; }
  static AnyBuffer buffer(std::shared_ptr<BufferState> state) { return AnyBuffer{std::move(state)}; }
};

/// The timed call behind Runtime::buffer and AnyBuffer::like.
AnyBuffer make_buffer(std::shared_ptr<Core> core, ElementType type, std::size_t size, const BufferOptions& options);

}  // namespace tidemark::detail

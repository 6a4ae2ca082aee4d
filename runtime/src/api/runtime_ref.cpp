#include "tidemark/runtime_ref.hpp"

#include "api/internals.hpp"
#include "buffers/buffer_state.hpp"

namespace tidemark {

RuntimeRef::RuntimeRef(const Runtime& runtime) : core_{detail::Internals::core(runtime)} {}

RuntimeRef::RuntimeRef(const Stream& stream) : core_{detail::Internals::state(stream).core} {
  core_->allocator.require_own_process();
}

RuntimeRef::RuntimeRef(const AnyBuffer& buffer) : core_{detail::Internals::state(buffer)->core()} {}

Device& RuntimeRef::device() const noexcept { return core_->allocator.device(); }

AnyBuffer RuntimeRef::buffer(ElementType type, std::size_t size, const BufferOptions& options) const {
  return detail::make_buffer(detail::Internals::core(*this), type, size, options);
}

}  // namespace tidemark

#pragma once

#include <cstddef>
#include <memory>

#include "tidemark/api.hpp"
#include "tidemark/buffer.hpp"
#include "tidemark/device.hpp"
#include "tidemark/stream.hpp"

namespace tidemark {

class Runtime;

namespace detail {
struct Core;
}

/// Names a runtime: where one is asked for, pass the Runtime or any of its streams. Like a stream, it may outlive the
/// Runtime. Making one throws SystemError in a forked child.
class TIDEMARK_API RuntimeRef {
 public:
  RuntimeRef(const Runtime& runtime);
  RuntimeRef(const Stream& stream);
  /// The one that the buffer is on now.
  explicit RuntimeRef(const AnyBuffer& buffer);

  Device& device() const noexcept;
  /// As Runtime::buffer.
  AnyBuffer buffer(ElementType type, std::size_t size, const BufferOptions& options = TIDEMARK_DETAIL_HERE) const;

 private:
  friend struct detail::Internals;
  std::shared_ptr<detail::Core> core_;
};

}  // namespace tidemark

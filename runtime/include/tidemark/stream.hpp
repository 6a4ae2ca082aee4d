#pragma once

#include <memory>
#include <string_view>
#include <utility>

#include "tidemark/api.hpp"
#include "tidemark/device.hpp"

namespace tidemark {

namespace detail {
struct Internals;
struct StreamState;
}  // namespace detail

/// A queue of device work that a Runtime knows. Copies share it, and any thread may use them.
///
/// When the last copy goes, the stream is fenced: its memory returns once its work is done, and the handle is never
/// touched again. That does not block.
class TIDEMARK_API Stream {
 public:
  // Not movable, so that there is no empty state to check for.
  Stream(const Stream&) = default;
  Stream& operator=(const Stream&) = default;
  ~Stream() = default;

  StreamHandle handle() const noexcept;
  std::string_view name() const noexcept;

  /// Spares each allocation on a made or borrowed stream its query of the driver, of about 20 ns. The stream must then
  /// be captured only inside a CaptureScope.
  void promise_no_capture() const noexcept;

  /// Blocks until the work queued so far is done.
  void synchronize() const;

 private:
  friend struct detail::Internals;
  friend class Runtime;
  friend class GraphMemory;
  explicit Stream(std::shared_ptr<detail::StreamState> state) : state_{std::move(state)} {}

  std::shared_ptr<detail::StreamState> state_;
};

}  // namespace tidemark

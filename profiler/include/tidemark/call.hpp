#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "tidemark/api.hpp"
#include "tidemark/call_line.hpp"

namespace tidemark {

namespace detail {
class InlineCallScope;
struct ThreadFigures;
}  // namespace detail

enum class CallKind : std::uint8_t {
  application,  ///< timed by the program itself
  api,          ///< a public call of Tidemark
  driver,       ///< a call below the device seam
  library,      ///< a call of a numerical library, or the launch of a kernel
};

/// The name of something that gets timed, stated once for its NVTX range, its metrics and the call log. Make it static:
///
///     static const tidemark::Call load_batch{"load_batch"};
///     const tidemark::CallScope scope{load_batch};
///
/// Calls of the same name share their figures. It has no destructor, so it works while the process exits.
class TIDEMARK_API Call {
 public:
  /// Longer names are cut, at a character boundary. Control characters and invalid UTF-8 are then escaped.
  static constexpr std::size_t max_bytes = 256;
  /// The most names in a process. One of them is "(too many calls)", which new names become once there is no room.
  static constexpr std::size_t max_count = 1024;

  explicit Call(std::string_view name, CallKind kind = CallKind::application);

 private:
  friend class CallScope;
  friend class detail::InlineCallScope;
  std::uint32_t index_;
  void* nvtx_name_;
};

/// Times one call on this thread, from construction to destruction, inside an NVTX range. Unless there is a call log,
/// it takes no lock after a thread's first use. Leaving by an exception counts as an error.
class TIDEMARK_API CallScope {
 public:
  explicit CallScope(const Call& call) noexcept;
  CallScope(const CallScope&) = delete;
  CallScope& operator=(const CallScope&) = delete;
  ~CallScope();

  /// Counts an error that is reported without an exception.
  void fail() noexcept { failed_ = true; }

  /// Runs `fill` only if the call is being logged. Describe the arguments first, so that a failed call has them too:
  ///
  ///     scope.describe([&](CallLine& line) { line.argument("path", path); });
  template <class Fill>
  void describe(Fill fill) const {
    if (line_ != nullptr) [[unlikely]] {
      fill(*line_);
    }
  }

  /// Logs the call's result, and passes it on.
  template <class T>
  T result(T value) const {
    describe([&](CallLine& line) { line.result(value); });
    return value;
  }

 private:
  [[gnu::visibility("hidden")]] void begin_in_general(const Call& call) noexcept;
  [[gnu::visibility("hidden")]] void end_in_general(const void* caller) noexcept;

  detail::ThreadFigures* thread_;
  std::uint32_t index_;
  std::uint8_t duties_;  ///< whether it is timed and logged, as things stood at the start
  bool failed_ = false;
  unsigned exceptions_ = 0;   ///< how many were in flight then
  std::uint64_t start_ = 0;   ///< in clock ticks
  CallLine* line_ = nullptr;  ///< owned; null unless the call is being logged
};

}  // namespace tidemark

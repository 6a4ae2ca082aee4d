#pragma once

#include <cstdint>
#include <string_view>

#include "tidemark/api.hpp"

namespace tidemark {

enum class CallKind : std::uint8_t {
  application,  ///< timed by the program itself
  api,          ///< a public call of Tidemark
  driver,       ///< a call below the device seam
};

/// The name of something that gets timed, stated once for its NVTX range and its metrics. Make it static:
///
///     static const tidemark::Call load_batch{"load_batch"};
///     const tidemark::CallScope scope{load_batch};
///
/// Calls of the same name share their figures. It has no destructor, so it works while the process exits.
class TIDEMARK_API Call {
 public:
  explicit Call(std::string_view name, CallKind kind = CallKind::application);

 private:
  friend class CallScope;
  std::uint32_t index_;
};

/// Times one call on this thread, from construction to destruction, inside an NVTX range. It takes no lock after a
/// thread's first use. Leaving by an exception counts as an error.
class TIDEMARK_API CallScope {
 public:
  explicit CallScope(const Call& call) noexcept;
  CallScope(const CallScope&) = delete;
  CallScope& operator=(const CallScope&) = delete;
  ~CallScope();

  /// Counts an error that is reported without an exception.
  void fail() noexcept { failed_ = true; }

 private:
  bool failed_ = false;
};

}  // namespace tidemark

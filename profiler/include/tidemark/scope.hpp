#pragma once

#include <cstddef>
#include <source_location>

#include "tidemark/api.hpp"
#include "tidemark/events.hpp"
#include "tidemark/label.hpp"

namespace tidemark {

namespace detail {
/// Whether `current_scope` can have given it. For the C API, which is handed numbers.
TIDEMARK_API bool was_issued(ScopePath path) noexcept;
}  // namespace detail

/// Names a phase of the program. What this thread allocates or launches meanwhile is filed under it, and it shows on
/// the timeline and as an NVTX range.
///
///     const tidemark::Scope step{"step"};
///     const tidemark::Scope forward{"forward"};  // "step/forward"
///
/// A name may hold a counter or an id. Within one outer scope, the first 256 of "step 0", "step 1" and so on stay
/// apart, or fewer if each holds many scopes, and the rest are all "step #".
///
/// A thread closes its own scopes, the innermost first. One takes a lock only if its path is new to the process.
class TIDEMARK_API Scope {
 public:
  /// Past either of these, a scope files nothing: what is allocated in it goes under the one around it. A
  /// diagnostic says so, once.
  static constexpr std::size_t max_depth = 32;
  static constexpr std::size_t max_paths = 65'536;

  [[nodiscard]] explicit Scope(Label name, std::source_location where = std::source_location::current()) noexcept;
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

 private:
  Label name_;
  std::source_location where_;
  ScopePath outer_;
  events::Stopwatch stopwatch_;
};

/// While it lives, this thread allocates under scopes that `current_scope` gave earlier, perhaps on another thread.
class ResumedScope {
 public:
  [[nodiscard]] explicit ResumedScope(ScopePath path) noexcept { detail::scope_path = path; }
  ResumedScope(const ResumedScope&) = delete;
  ResumedScope& operator=(const ResumedScope&) = delete;
  ~ResumedScope() { detail::scope_path = own_; }

 private:
  ScopePath own_ = current_scope();
};

}  // namespace tidemark

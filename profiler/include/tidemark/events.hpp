#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <source_location>
#include <string>

#include "tidemark/api.hpp"
#include "tidemark/label.hpp"

namespace tidemark {

/// Nested scopes, from the outermost in. It is valid for ever, and 0 is outside them all. See Scope.
enum class ScopePath : std::uint32_t {};

/// Where in a Python program something happened, and what for: a stack, a module and a category. It is valid for ever,
/// and 0 says nothing.
enum class Provenance : std::uint32_t {};

namespace events {
using ProvenanceProvider = Provenance (*)() noexcept;
}  // namespace events

namespace detail {
TIDEMARK_API extern std::atomic<bool> events_wanted;
TIDEMARK_API extern std::atomic<events::ProvenanceProvider> provenance_provider;
/// The TLS model makes it a load, with no call.
[[gnu::tls_model("initial-exec")]] TIDEMARK_API extern constinit thread_local ScopePath scope_path;
}  // namespace detail

inline ScopePath current_scope() noexcept { return detail::scope_path; }
/// As in "step/forward". Empty outside all scopes.
TIDEMARK_API std::string to_string(ScopePath path);

/// That of the calling thread. It takes no interpreter's lock, and outside Python it costs a load and a branch.
inline Provenance current_provenance() noexcept {
  const events::ProvenanceProvider provider = detail::provenance_provider.load(std::memory_order_acquire);
  return provider != nullptr ? provider() : Provenance{};
}

// What a program tells recordings and viewers. An allocator reports through events/heap_reporter.hpp.
//
// Any thread may report, under any lock, and does not wait: if it gets too far ahead of the recorder, events are
// dropped and counted. With nobody recording or watching, a report does nothing.
namespace events {

/// Whether anybody is recording or watching. Ask it to save the work of describing an event.
inline bool wanted() noexcept { return detail::events_wanted.load(std::memory_order_relaxed); }

/// Who does something. The thread is added to it, and to an allocation the stack too if that was asked for.
struct Origin {
  Label label;
  Label stream;  ///< none for the host
  std::source_location where = std::source_location::current();
  ScopePath scope = current_scope();
  Provenance provenance{};  ///< from `current_provenance`. Its line is the one recorded if `where` is empty
};

/// Something for the timeline.
struct Activity {
  enum class Kind : std::uint8_t { scope, op, upload, download, peer_copy, spill };

  Kind kind{};
  Label name;  ///< of the scope or op; for the rest, the reason
  Label device;
  Origin origin;
  std::size_t bytes = 0;
};

/// Times an activity from its construction, if events are wanted by then.
class TIDEMARK_API Stopwatch {
 public:
  bool is_running() const noexcept { return start_ != 0; }
  /// Says that the activity has just ended.
  void report(const Activity& activity) const noexcept;

 private:
  static std::uint64_t now() noexcept;

  std::uint64_t start_ = wanted() ? now() : 0;
};

/// Reads the metrics, and returns once they and all events so far are in the recording. Call it before a MemorySource
/// goes, to keep its last figures.
///
/// Hold no lock that a snapshot or a MemorySource needs. If the recorder is stuck, it gives up after a few seconds.
TIDEMARK_API void flush() noexcept;

}  // namespace events
}  // namespace tidemark

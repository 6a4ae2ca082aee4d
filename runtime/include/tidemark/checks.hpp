#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

#include "tidemark/api.hpp"
#include "tidemark/error.hpp"
#include "tidemark/label.hpp"
#include "tidemark/runtime_ref.hpp"

// Checks for a pointer in the wrong place, and for numbers gone bad. Each runtime has its own settings and results.
// Every call is thread-safe and timed, and throws SystemError in a forked child.
namespace tidemark {

/// A check has found what it looks for. Nothing has changed, and the device is still usable.
class TIDEMARK_API CheckFailed : public Error {
 public:
  using Error::Error;
};

/// Where some bytes are, as a stream's device sees them.
enum class Locality : std::uint8_t {
  local,
  peer,  ///< on another device, which this one's kernels can reach as things stand
  pinned_host,
  managed,
  pageable,
  other_device,   ///< on one that they cannot
  freed,          ///< in a runtime's memory, but in no live block
  out_of_bounds,  ///< they start in a block or an allocation, and end outside it
  unknown,        ///< nobody's memory, such as null
  asleep,         ///< in a block that sleeps
};
inline constexpr std::size_t locality_count = static_cast<std::size_t>(Locality::asleep) + 1;

/// Whether a kernel may use such bytes.
constexpr bool is_usable(Locality verdict) noexcept { return verdict <= Locality::managed; }
/// The enumerator's name, as it appears in metrics.
TIDEMARK_API std::string_view to_string(Locality verdict);

enum class LocalityMode : std::uint8_t {
  off,          ///< nothing is looked up or counted, and every verdict is `unknown`
  pointers,     ///< the default: count the raw pointers that are given to check_locality or to an op
  count,        ///< count the buffers that ops use too
  throw_error,  ///< the same, and check_locality throws CheckFailed unless the bytes are usable, as ops always do
};

/// For checks on this runtime's streams. It starts as TIDEMARK_CHECK_LOCALITY says: off, pointers, count or throw.
TIDEMARK_API void set_locality_mode(const RuntimeRef& runtime, LocalityMode mode);

/// Says whether work on `stream` could use the bytes, and counts the verdict under the call site. The pointer may be
/// anyone's, and may point into the middle of a block. No bytes at all are `local` wherever they are.
///
/// It queues nothing and waits for no stream, so it may be used during a graph capture.
TIDEMARK_API Locality check_locality(const void* pointer, std::size_t bytes, const Stream& stream,
                                     std::source_location where = std::source_location::current());

/// What the checks on one line have found.
struct LocalitySite {
  /// Beyond this many in a runtime, new lines are counted together, with no file.
  static constexpr std::size_t max_count = 1024;

  std::string file;
  std::uint32_t line = 0;
  std::array<std::uint64_t, locality_count> verdicts{};
  Label label;  ///< of the latest labelled block that was found unusable here

  std::uint64_t count(Locality verdict) const { return verdicts.at(static_cast<std::size_t>(verdict)); }
};

/// The site with the most unusable verdicts first.
TIDEMARK_API std::vector<LocalitySite> locality_sites(const RuntimeRef& runtime);
/// For people: those sites, and the lines that keep pulling a buffer between host and device.
TIDEMARK_API std::string locality_report(const RuntimeRef& runtime);

/// For this runtime's buffers. It starts as TIDEMARK_CHECK_FINITE says, and otherwise off.
TIDEMARK_API void set_finite_checks(const RuntimeRef& runtime, bool on);

/// If the checks are on, throws CheckFailed when the buffer or view holds a NaN or an infinity, naming `op` and the
/// counts. It reads on the host, so it waits for the writer, whose access must have been closed. Only floating-point
/// types are read.
TIDEMARK_API void check_finite(const AnyBuffer& buffer, std::string_view op);

}  // namespace tidemark

#include <cstring>
#include <limits>

#include <fmt/format.h>

#include "tidemark/call.hpp"
#include "tidemark/checks.hpp"
#include "tidemark/units.hpp"

#include "api/describe.hpp"
#include "api/internals.hpp"
#include "buffers/buffer_state.hpp"

namespace tidemark {
namespace {

using detail::Internals;

const Call finite_call{"check_finite", CallKind::api};
const Call switch_call{"set_finite_checks", CallKind::api};

struct NonFinite {
  std::uint64_t nans = 0;
  std::uint64_t infinities = 0;
  std::size_t first = 0;  ///< the index of the first of either
};

/// In every IEEE 754 format, the bits of a NaN, less the sign, are those above infinity's.
template <class Bits>
NonFinite scan(const AnyBuffer& buffer, Bits infinity) {
  constexpr Bits magnitude_mask = std::numeric_limits<Bits>::max() >> 1;
  const Access<const std::byte> bytes = buffer.read_bytes(host);
  NonFinite found;
  for (std::size_t i = 0; i < buffer.size(); ++i) {
    Bits bits = 0;
    std::memcpy(&bits, bytes.data() + i * sizeof bits, sizeof bits);
    bits &= magnitude_mask;
    if (bits < infinity) continue;
    if (found.nans + found.infinities == 0) found.first = i;
    ++(bits == infinity ? found.infinities : found.nans);
  }
  return found;
}

NonFinite scan(const AnyBuffer& buffer) {
  switch (buffer.type()) {
    case ElementType::f64:
      return scan<std::uint64_t>(buffer, 0x7ff0'0000'0000'0000);
    case ElementType::f32:
      return scan<std::uint32_t>(buffer, 0x7f80'0000);
    case ElementType::f16:
      return scan<std::uint16_t>(buffer, 0x7c00);
    case ElementType::bf16:
      return scan<std::uint16_t>(buffer, 0x7f80);
    default:
      return {};
  }
}

}  // namespace

void set_finite_checks(const RuntimeRef& runtime, bool on) {
  const CallScope scope{switch_call};
  scope.describe([&](CallLine& line) { describe(line, runtime.device()).argument("on", on); });
  Internals::core(runtime)->checks.finite = on;
}

void check_finite(const AnyBuffer& buffer, std::string_view op) {
  const CallScope scope{finite_call};
  scope.describe([&](CallLine& line) { describe(line, buffer).argument("op", op); });
  detail::BufferState& state = *Internals::state(buffer);
  if (!state.core()->checks.finite) return;
  const auto [nans, infinities, first] = scan(buffer);
  if (nans + infinities == 0) return;
  throw CheckFailed{fmt::format("{} left {} NaN and {} Inf in {} {} elements of {}, the first at index {}", quote(op),
                                format_count(nans), format_count(infinities), format_count(buffer.size()),
                                to_string(buffer.type()), state.name(), first)};
}

}  // namespace tidemark

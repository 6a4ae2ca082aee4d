#include "tidemark/read_limit.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "tidemark/environment.hpp"
#include "tidemark/units.hpp"

namespace tidemark {

ReadLimit::ReadLimit() : allowance_{from_environment("TIDEMARK_READ_LIMIT", parse_size).value_or(default_allowance)} {}

void ReadLimit::note_input_size(std::uint64_t bytes) noexcept { input_bytes_ = std::max(input_bytes_, bytes); }

void ReadLimit::require(std::uint64_t memory) const {
  if (memory <= allowance_ || (memory - allowance_) / per_input_byte <= input_bytes_) return;
  throw ReadLimitExceeded{fmt::format(
      "it expands past the limit of {} for {} of input; if you trust it, raise TIDEMARK_READ_LIMIT from {}",
      format_size(allowance_ + (input_bytes_ * per_input_byte)), format_size(input_bytes_), format_size(allowance_))};
}

}  // namespace tidemark

#include "model/rules.hpp"

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

namespace tidemark::recording {

void throw_undefined(const char* sort, std::uint32_t id) {
  throw InvalidInput{fmt::format("an event refers to {} {}, which was never defined", sort, id)};
}

void throw_past_limit(const char* what, std::uint64_t limit) {
  throw InvalidInput{fmt::format("an event passes the limit of {} {}", format_count(limit), what)};
}

void throw_out_of_range(const char* what) { throw InvalidInput{fmt::format("an event's {} is out of range", what)}; }

}  // namespace tidemark::recording

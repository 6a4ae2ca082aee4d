#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>

#include "tidemark/recording/event.hpp"

// What the parts of the model share. Each part checks all of an event before it changes anything.
namespace tidemark::recording {

/// About what one entry of a std::map takes, for the estimates of memory.
inline constexpr std::size_t map_node_bytes = 96;

/// Receives a description of the state, event by event.
using Describe = std::function<void(Event::Body)>;

// These throw InvalidInput.
[[noreturn]] void throw_undefined(const char* sort, std::uint32_t id);
[[noreturn]] void throw_past_limit(const char* what, std::uint64_t limit);
[[noreturn]] void throw_out_of_range(const char* what);

inline void require_at_most(std::uint64_t count, std::uint64_t limit, const char* what) {
  if (count > limit) throw_past_limit(what, limit);
}

/// The moment that was `ago` before `now`.
inline Time before(Time now, Time ago) {
  if (ago < Time{} || ago > now + max_time) throw_out_of_range("duration");
  return now - ago;
}

/// Counters stop at their greatest value, and do not wrap.
inline void count_up(std::uint64_t& counter, std::uint64_t amount = 1) noexcept {
  if (__builtin_add_overflow(counter, amount, &counter)) counter = std::numeric_limits<std::uint64_t>::max();
}

/// Where a table keeps an id's entry. That of 0 is past the end of any.
template <class Id>
constexpr std::size_t index_of(Id id) noexcept {
  return static_cast<std::size_t>(id) - 1;
}

}  // namespace tidemark::recording

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tidemark/call.hpp"

// What the rest of the library needs of Call and CallScope.
namespace tidemark {

struct CallName {
  std::string text;
  CallKind kind;
};

/// Every name so far, each at the index of its figures.
std::vector<CallName> call_names();
std::string call_name(std::uint32_t index);

/// Whether scopes that open from now on read the clock.
void set_timing(bool on) noexcept;
/// Whether they ask for a line in the call log.
void set_logging(bool on) noexcept;

}  // namespace tidemark

#pragma once

#include <cstdint>

namespace tidemark::test {

struct ReturnPlace {
  std::uint64_t address = 0;
  std::uint32_t line = 0;  ///< of the call
};

/// A place within this function, to which a call that it has made returned.
[[gnu::visibility("default")]] ReturnPlace make_a_call();

}  // namespace tidemark::test

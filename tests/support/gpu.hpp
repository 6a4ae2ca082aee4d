#pragma once

#include <optional>
#include <string>

#include <gtest/gtest.h>

#include "tidemark/devices.hpp"
#include "tidemark/environment.hpp"
#include "tidemark/error.hpp"

namespace tidemark::test {

/// Why cuda:0 cannot be opened, or nothing if it can.
inline std::optional<std::string> why_no_gpu() {
  try {
    open_device("cuda:0");
    return std::nullopt;
  } catch (const InvalidInput& reason) {
    return reason.what();
  }
}

inline bool gpu_is_required() { return from_environment("TIDEMARK_REQUIRE_GPU", parse_switch).value_or(false); }

}  // namespace tidemark::test

/// In a test or its SetUp: skips the test where there is no GPU, or fails it if TIDEMARK_REQUIRE_GPU=1.
#define TIDEMARK_NEED_GPU()                                                                     \
  do {                                                                                          \
    if (const auto reason = ::tidemark::test::why_no_gpu()) {                                   \
      if (::tidemark::test::gpu_is_required()) FAIL() << "TIDEMARK_REQUIRE_GPU=1: " << *reason; \
      GTEST_SKIP() << *reason;                                                                  \
    }                                                                                           \
  } while (false)

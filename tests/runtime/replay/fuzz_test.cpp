#include <cstddef>

#include <gtest/gtest.h>

#include "fuzz_target.hpp"
#include "support/mutate.hpp"
#include "support/process.hpp"

namespace tidemark::test {
namespace {

TEST(Fuzz, MutatedTracesAreRefusedOrSound) {
  constexpr std::size_t rounds = 2000;
  for (const char* sample : {"two_streams.csv", "two_streams.csv.zst"}) {
    fuzz(LLVMFuzzerTestOneInput, prefix() / "share/tidemark/logs" / sample, rounds);
  }
  EXPECT_GT(accepted_traces(), rounds / 20);
  EXPECT_LT(accepted_traces(), rounds);
}

}  // namespace
}  // namespace tidemark::test

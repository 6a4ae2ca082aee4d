#include <cstddef>

#include <gtest/gtest.h>

#include "fuzz_target.hpp"
#include "support/mutate.hpp"
#include "support/process.hpp"

namespace tidemark::test {
namespace {

TEST(Fuzz, MutatedSnapshotsAreRefusedOrSound) {
  constexpr std::size_t rounds = 400;
  for (const char* sample : {"training.2.pickle", "training.4.pickle"}) {
    fuzz(LLVMFuzzerTestOneInput, prefix() / "share/tidemark/snapshots" / sample, rounds);
  }
  EXPECT_GT(accepted_snapshots(), rounds / 20);
  EXPECT_LT(accepted_snapshots(), rounds);
}

}  // namespace
}  // namespace tidemark::test

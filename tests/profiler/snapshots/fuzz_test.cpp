#include <random>
#include <string>

#include <gtest/gtest.h>

#include "fuzz_target.hpp"
#include "support/mutate.hpp"
#include "support/process.hpp"

namespace tidemark::test {
namespace {

TEST(Fuzz, MutatedSnapshotsAreRefusedOrSound) {
  constexpr std::size_t rounds = 400;
  for (const char* sample : {"training.2.pickle", "training.4.pickle"}) {
    const std::string original = read_file(prefix() / "share/tidemark/snapshots" / sample);
    std::mt19937 random{1};
    for (std::size_t round = 0; round < rounds; ++round) {
      std::string bytes = original;
      for (std::size_t edit = 0; edit <= round % 3; ++edit) mutate(bytes, random);
      ASSERT_NO_THROW(LLVMFuzzerTestOneInput(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()))
          << sample << ", round " << round;
    }
  }
  EXPECT_GT(accepted_snapshots(), rounds / 20);
  EXPECT_LT(accepted_snapshots(), rounds);
}

}  // namespace
}  // namespace tidemark::test

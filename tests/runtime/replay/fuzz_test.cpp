#include <random>
#include <string>

#include <gtest/gtest.h>

#include "fuzz_target.hpp"
#include "support/mutate.hpp"
#include "support/process.hpp"

namespace tidemark::test {
namespace {

TEST(Fuzz, MutatedTracesAreRefusedOrSound) {
  constexpr std::size_t rounds = 2000;
  for (const char* sample : {"two_streams.csv", "two_streams.csv.zst"}) {
    const std::string original = read_file(prefix() / "share/tidemark/logs" / sample);
    std::mt19937 random{1};
    for (std::size_t round = 0; round < rounds; ++round) {
      std::string bytes = original;
      for (std::size_t edit = 0; edit <= round % 3; ++edit) mutate(bytes, random);
      ASSERT_NO_THROW(LLVMFuzzerTestOneInput(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()))
          << sample << ", round " << round;
    }
  }
  EXPECT_GT(accepted_traces(), rounds / 20);
  EXPECT_LT(accepted_traces(), rounds);
}

}  // namespace
}  // namespace tidemark::test

#include <filesystem>
#include <random>
#include <string>

#include <gtest/gtest.h>

#include "runtime/storage/fuzz_target.hpp"
#include "support/mutate.hpp"
#include "support/process.hpp"

namespace tidemark::test {
namespace {

TEST(Fuzz, MutatedRecordsAreRefusedOrSound) {
  constexpr std::size_t rounds = 3000;
  for (const auto& sample : std::filesystem::directory_iterator{prefix() / "share/tidemark/samples"}) {
    if (sample.is_directory()) continue;  // one mutation turns any element type into another
    const std::string original = read_file(sample);
    const std::size_t before = accepted_records();
    std::mt19937 random{1};
    for (std::size_t round = 0; round < rounds; ++round) {
      std::string bytes = original;
      for (std::size_t edit = 0; edit <= round % 3; ++edit) mutate(bytes, random);
      ASSERT_NO_THROW(LLVMFuzzerTestOneInput(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()))
          << sample << ", round " << round;
    }
    EXPECT_GT(accepted_records() - before, rounds / 50) << sample;
    EXPECT_LT(accepted_records() - before, rounds) << sample;
  }
  EXPECT_GT(accepted_records(), 0);
}

}  // namespace
}  // namespace tidemark::test

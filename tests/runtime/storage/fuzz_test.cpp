#include <filesystem>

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
    const std::size_t before = accepted_records();
    fuzz(LLVMFuzzerTestOneInput, sample.path(), rounds);
    EXPECT_GT(accepted_records() - before, rounds / 50) << sample;
    EXPECT_LT(accepted_records() - before, rounds) << sample;
  }
  EXPECT_GT(accepted_records(), 0);
}

}  // namespace
}  // namespace tidemark::test

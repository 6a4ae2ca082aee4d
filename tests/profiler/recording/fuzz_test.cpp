#include <algorithm>
#include <random>
#include <string>

#include <gtest/gtest.h>

#include "profiler/recording/fuzz_target.hpp"
#include "support/process.hpp"

std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t /*max_size*/) {
  static std::minstd_rand random{1};
  if (size == 0) return 0;
  // Small numbers are ids and sorts of event, and a run of high bits makes a huge one.
  const std::size_t at = random() % size;
  if (random() % 4 == 0) {
    std::fill_n(data + at, std::min<std::size_t>(size - at, 1 + (random() % 9)), 0xFF);
  } else {
    data[at] = static_cast<std::uint8_t>(random() % (random() % 2 == 0 ? 4 : 256));
  }
  return size;
}

namespace tidemark::test {
namespace {

TEST(Fuzz, MutatedRecordingsAreRefusedOrSound) {
  constexpr unsigned rounds = 2000;
  const std::string sample = read_file(prefix() / "share/tidemark/recordings/v1.tidemark");
  std::string bytes(2 * sample.size(), '\0');
  auto* const data = reinterpret_cast<std::uint8_t*>(bytes.data());
  std::size_t size = 0;
  for (unsigned round = 0; round < rounds; ++round) {
    if (round % 3 == 0) size = sample.copy(bytes.data(), bytes.size());
    size = LLVMFuzzerCustomMutator(data, size, bytes.size(), round + 1);
    ASSERT_NO_THROW(LLVMFuzzerTestOneInput(data, size)) << "round " << round;
  }
  EXPECT_GT(refused_chunks(), rounds / 10);
}

}  // namespace
}  // namespace tidemark::test

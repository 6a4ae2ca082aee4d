#include "frameworks/cache_oom.hpp"

#include <gmock/gmock.h>

#include "tidemark/units.hpp"

namespace tidemark::frameworks {
namespace {

using testing::HasSubstr;
using testing::Not;

/// On a device of 80 GiB.
CacheOom refusal(std::size_t bytes, Ledger cache, std::size_t largest_hole, std::size_t device_free) {
  return {.framework = "PyTorch",
          .device = "cuda:0",
          .bytes = bytes,
          .cache = {.bytes = cache, .largest_hole = largest_hole},
          .device_free = device_free,
          .ceiling = 80_GiB,
          .limit_setting = "the fraction",
          .fragmentation_remedy = "expanding"};
}

TEST(CacheOom, HasTheCauseAndItsFigures) {
  EXPECT_EQ(explain(refusal(4_GiB, {78_GiB, 70_GiB, 0, 0, 8_GiB}, 2_GiB, 1_GiB)),
            "out of memory on cuda:0: PyTorch cannot allocate 4.00 GiB\n"
            "  cause        fragmentation: enough memory is unused, but no hole is large enough\n"
            "  try          expanding\n"
            "  reserved     78.0 GiB\n"
            "  live         70.0 GiB, and 0 B of padding\n"
            "  pending      0 B\n"
            "  cached       8.00 GiB\n"
            "  largest hole 2.00 GiB\n"
            "  device       1.00 GiB free");
}

TEST(CacheOom, BlamesFragmentationOnlyIfTheUnusedMemoryWouldDo) {
  EXPECT_THAT(explain(refusal(4_GiB, {78_GiB, 70_GiB, 0, 0, 8_GiB}, 5_GiB, 1_GiB)), HasSubstr("another stream"));
  const std::string full = explain(refusal(4_GiB, {78_GiB, 76_GiB, 0, 0, 2_GiB}, 1_GiB, 1_GiB));
  EXPECT_THAT(full, AllOf(HasSubstr("exceed what the device has left"), Not(HasSubstr("expanding"))));
  EXPECT_THAT(explain(refusal(4_GiB, {78_GiB, 70_GiB, 0, 8_GiB, 0}, 0, 1_GiB)), HasSubstr("in use on other streams"));
  EXPECT_THAT(explain(refusal(4_GiB, {8_GiB, 8_GiB}, 0, 1_GiB)), HasSubstr("other processes"));
  EXPECT_THAT(explain(refusal(81_GiB, {}, 0, 79_GiB)), HasSubstr("larger than the device"));
  EXPECT_THAT(explain(refusal(2_MiB, {78_GiB, 78_GiB}, 0, 10_MiB)), HasSubstr("the larger segment"));
}

TEST(CacheOom, NamesALimitThatCameBeforeTheDevicesEnd) {
  CacheOom oom = refusal(4_GiB, {8_GiB, 8_GiB}, 0, 70_GiB);
  oom.ceiling = 10_GiB;
  EXPECT_THAT(explain(oom), AllOf(HasSubstr("exceed the limit"), HasSubstr("10.0 GiB, set by the fraction")));
}

}  // namespace
}  // namespace tidemark::frameworks

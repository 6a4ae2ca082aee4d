#include "tidemark/element.hpp"

#include <cmath>
#include <cstdint>
#include <limits>

#include <gtest/gtest.h>

#include "tidemark/error.hpp"

namespace tidemark {
namespace {

/// Every finite value narrows to itself, and a value between two goes to the nearer, or at a tie to the even one.
template <class Narrow>
void expect_nearest_even(std::uint16_t infinity) {
  for (std::uint16_t bits = 0; bits + 1 < infinity; ++bits) {
    const double low = Narrow{bits}.to_float();
    const double middle = (low + Narrow{static_cast<std::uint16_t>(bits + 1)}.to_float()) / 2;
    ASSERT_EQ(Narrow::from(low).bits, bits);
    ASSERT_EQ(Narrow::from(-low).bits, bits | 0x8000);
    ASSERT_EQ(Narrow::from(std::nextafter(middle, 0)).bits, bits);
    ASSERT_EQ(Narrow::from(middle).bits, bits + bits % 2);
    ASSERT_EQ(Narrow::from(std::nextafter(middle, 1e300)).bits, bits + 1);
  }
  EXPECT_EQ(Narrow::from(1e300).bits, infinity);
  EXPECT_EQ(Narrow::from(1e-300).bits, 0);
  EXPECT_EQ(Narrow::from(-HUGE_VAL).to_float(), -HUGE_VALF);
  EXPECT_TRUE(std::isnan(Narrow::from(std::numeric_limits<double>::signaling_NaN()).to_float()));
}

TEST(Element, HalfIsIeeeBinary16) {
  EXPECT_EQ(Half{0x3c00}.to_float(), 1);
  EXPECT_EQ(Half{0x0001}.to_float(), 0x1p-24);
  EXPECT_EQ(Half::from(65519.9).to_float(), 65504);
  EXPECT_EQ(Half::from(65520).bits, 0x7c00);
  expect_nearest_even<Half>(0x7c00);
}

TEST(Element, BFloat16IsHalfAFloat) {
  EXPECT_EQ(BFloat16::from(3.14159).bits, 0x4049);
  expect_nearest_even<BFloat16>(0x7f80);
}

TEST(Element, TypesKnowTheirSizesAndNames) {
  static_assert(element_type_of<BFloat16> == ElementType::bf16 && element_type_of<char8_t> == ElementType::utf8);
  static_assert(Element<std::uint64_t> && !Element<long double>);
  EXPECT_EQ(element_size(ElementType::i16), 2);
  EXPECT_EQ(to_string(element_type_of<bool>), "bool");
  EXPECT_THROW(element_size(ElementType{200}), InvalidInput);
}

}  // namespace
}  // namespace tidemark

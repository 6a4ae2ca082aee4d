#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "tidemark/error.hpp"
#include "tidemark/ops/tensor.hpp"

namespace tidemark::test {

/// A tensor's contents, in C order and with no device.
struct Values {
  ops::Dims extents;
  std::vector<double> data;
};

Values values_of(const ops::Tensor& tensor);

/// Uniform, and the same for the same seed.
Values random_values(const ops::Dims& extents, std::uint32_t seed, double low = -1, double high = 1);

/// What PyTorch computed, from reference/FAMILY.json, by "case.name".
std::map<std::string, Values> load_reference(const std::string& family);

/// A few roundings of that type; 0 for an integer.
double tolerance(ElementType type);

/// Whether the extents are equal, and each value is within `relative` of the largest expected magnitude.
/// A NaN matches only a NaN, and an infinity only itself.
testing::AssertionResult near(const Values& actual, const Values& expected, double relative);
/// The same, within `slack` times the tolerance of the tensor's type.
testing::AssertionResult near(const ops::Tensor& actual, const Values& expected, double slack = 1);

/// For EXPECT_THAT([&] { ... }, is_refused("gemm(a: f32[2, 3]")).
inline auto is_refused(const std::string& text) {
  return testing::ThrowsMessage<InvalidInput>(testing::HasSubstr(text));
}

}  // namespace tidemark::test

#include <cmath>
#include <limits>
#include <random>

#include <fmt/format.h>

#include "ops/dnn/layer_cases.hpp"

namespace tidemark::test {
namespace {

TIDEMARK_OP_SUITE(DnnPooling);

/// Few different values, so that maxima are often tied.
Values coarse_values(const Dims& extents, std::uint32_t seed) {
  Values values = random_values(extents, seed, -4, 4);
  for (double& value : values.data) value = std::round(value);
  return values;
}

TEST_P(DnnPooling, RandomWindowsAgreeWithTheHostInF64) {
  const Stream host = Runtime{{.device = "host"}}.make_stream();
  std::mt19937 engine{20};
  const auto below = [&](Index end) { return static_cast<Index>(engine()) % end; };
  for (std::uint32_t round = 0; round < 240; ++round) {
    Dims extents{1 + below(3), below(2) == 0 ? 8 + 8 * below(3) : 1 + below(9)};
    dnn::Pooling how{.mode = static_cast<dnn::Pool>(round % 3)};
    for (Index axes = round % 5 == 0 ? 3 : 2; axes > 0; --axes) {
      how.window.push_back(1 + below(5));
      how.padding.push_back(below(how.window.back()));
      how.stride.push_back(1 + below(4));
      extents.push_back(how.window.back() + below(9));
    }
    const ElementType type = floating[round % 4];
    const bool last = below(2) == 0;
    const Index offset = below(5) / 4;
    SCOPED_TRACE(fmt::format("round {}: {}{}", round, to_string(type), to_string(extents)));
    const auto given = [&](const Values& values) {
      const Tensor dense = ops::from_values(stream(), values.data, values.extents, type);
      return at_offset(last ? channels_last(dense, stream()) : dense, offset, stream());
    };

    Values x = coarse_values(extents, round);
    if (round % 7 == 0) x.data[x.data.size() / 2] = std::nan("");
    if (round % 11 == 0) std::fill_n(x.data.begin(), x.data.size() / 2, -std::numeric_limits<double>::infinity());
    const Tensor exact = ops::from_values(host, x.data, extents);
    const Tensor expected = dnn::pool(exact, how, host);
    const Tensor y = dnn::pool(given(x), how, stream());
    EXPECT_TRUE(near(y, values_of(expected)));
    const Values dy = coarse_values(y.extents(), round + 1);
    EXPECT_TRUE(
        near(dnn::pool_backward(given(x), y, given(dy), how, stream()),
             values_of(dnn::pool_backward(exact, expected, ops::from_values(host, dy.data, dy.extents), how, host))));
  }
}

TEST_P(DnnPooling, AWindowOverTheWholeImageIsAReduction) {
  const Values x = random_values({3, 8, 7, 6}, 1);
  for (const dnn::Pool mode : {dnn::Pool::max, dnn::Pool::average, dnn::Pool::average_with_padding}) {
    // A window that is a column short of a wider image covers the same pixels, but is slid as usual.
    const dnn::Pooling how{.mode = mode, .window = {7, 5}};
    const Values slid = values_of(dnn::pool(make(x), how, stream()));
    for (const Tensor& image : {make(x), channels_last(make(x), stream())}) {
      Tensor y;
      EXPECT_EQ(copies_in([&] { y = dnn::pool(image.slice(3, 0, 5), how, stream()); }), 0U);
      EXPECT_TRUE(near(y, slid));
    }
  }
}

}  // namespace
}  // namespace tidemark::test

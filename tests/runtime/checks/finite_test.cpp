#include <algorithm>
#include <array>
#include <limits>

#include <fmt/format.h>

#include "tidemark/checks.hpp"

#include "runtime/allocator/simulated.hpp"
#include "support/process.hpp"

namespace tidemark::test {
namespace {

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
constexpr double infinity = std::numeric_limits<double>::infinity();

class FiniteChecks : public Simulated {
 protected:
  /// `convert` makes a T of a double, and `largest` is T's largest finite value.
  template <class T, class Convert>
  void expect_counts(Convert convert, double largest) {
    Runtime& runtime = start();
    set_finite_checks(runtime, true);
    const std::array values{largest, -largest,      -0.0,     -infinity,   not_a_number,
                            1.0,     -not_a_number, infinity, not_a_number};
    const Buffer<T> buffer = runtime.buffer<T>(values.size(), "logits");
    std::ranges::transform(values, buffer.overwrite(host).begin(), convert);
    buffer.relocate(runtime.make_stream());

    EXPECT_EQ(
        message_of<CheckFailed>([&] { check_finite(buffer, "softmax"); }),
        fmt::format("\"softmax\" left 3 NaN and 2 Inf in 9 {} elements of buffer \"logits\", the first at index 3",
                    to_string(buffer.type())));
    EXPECT_NO_THROW(check_finite(buffer.view(0, 3), "softmax"));
    EXPECT_NO_THROW(check_finite(buffer.view(4, 0), "softmax"));
    EXPECT_THAT(message_of<CheckFailed>([&] { check_finite(buffer.view(5, 2), "softmax"); }),
                testing::HasSubstr("1 NaN and 0 Inf"));
  }
};

TEST_F(FiniteChecks, CountsF64) { expect_counts<double>(std::identity{}, std::numeric_limits<double>::max()); }
TEST_F(FiniteChecks, CountsF32) {
  expect_counts<float>([](double value) { return static_cast<float>(value); }, std::numeric_limits<float>::max());
}
TEST_F(FiniteChecks, CountsF16) { expect_counts<Half>(Half::from, 65504); }
TEST_F(FiniteChecks, CountsBF16) { expect_counts<BFloat16>(BFloat16::from, 0x1.fep127); }

TEST_F(FiniteChecks, FollowTheWriterOnceSwitchedOnAndSkipIntegers) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const auto all_ones = [&](ElementType type) {
    const AnyBuffer buffer = runtime.buffer(type, 4);
    device->fill(buffer.overwrite_bytes(stream).data(), std::byte{0xff}, buffer.size_bytes(), stream.handle());
    return buffer;
  };
  const AnyBuffer floats = all_ones(ElementType::f32);
  check_finite(floats, "fill");
  set_finite_checks(runtime, true);
  check_finite(all_ones(ElementType::i32), "fill");
  EXPECT_EQ(runtime.buffer_stats().downloaded_bytes, 0U);
  EXPECT_THAT(message_of<CheckFailed>([&] { check_finite(floats, "fill"); }), testing::HasSubstr("4 NaN"));
}

TEST_F(FiniteChecks, AVariableSwitchesThemOn) {
  const ScopedVariable variable{"TIDEMARK_CHECK_FINITE", "on"};
  const Buffer<double> buffer = start().buffer<double>(1);
  buffer.overwrite(host)[0] = not_a_number;
  EXPECT_THROW(check_finite(buffer, "log"), CheckFailed);
}

TEST_F(FiniteChecks, ABadVariableNamesItself) {
  const ScopedVariable variable{"TIDEMARK_CHECK_FINITE", "nan"};
  EXPECT_THAT(message_of<InvalidInput>([&] { start(); }), testing::StartsWith("TIDEMARK_CHECK_FINITE: \"nan\""));
}

}  // namespace
}  // namespace tidemark::test

// More elements than 32 bits count. It takes 17 GiB.

#include "ops/kernels/families.hpp"

namespace tidemark::test {
namespace {

class Huge : public OpTest {};
INSTANTIATE_TEST_SUITE_P(, Huge, testing::Values("cuda"), [](const auto& each) { return each.param; });

TEST_P(Huge, CopiesArithmeticAndReductionsReachEveryElement) {
  constexpr Index rows = 65'537;
  constexpr Index columns = 65'544;
  constexpr Index size = rows * columns;
  static_assert(size > Index{1} << 32);
  const auto value = [&](const Tensor& one) { return ops::item<double>(ops::clone(one, stream())); };

  // Zeros, but for a few.
  const Tensor x = ops::make_tensor(runtime(), ElementType::f16, {rows, columns});
  ops::fill(x, -1, stream());
  ops::fill(x.select(0, rows - 1).slice(0, columns - 3, columns), 4, stream());
  ops::add(x, 1, x, stream());
  EXPECT_EQ(value(ops::sum(x, stream())), 15);
  EXPECT_EQ(value(ops::argmax(x, stream())), size - 3);
  EXPECT_EQ(value(ops::sum(x, 1, stream()).select(0, rows - 1)), 15);
  EXPECT_EQ(value(ops::argmax(x, 0, stream()).select(0, columns - 1)), rows - 1);
  EXPECT_EQ(value(ops::argmax(x.flip(0).flip(1), stream())), 0);
  EXPECT_EQ(value(ops::argmax(ops::clone(x, stream()), stream())), size - 3);
  EXPECT_EQ(value(ops::argmax(ops::cast(x, ElementType::bf16, stream()), stream())), size - 3);

  const Tensor transposed = ops::dense(x.transpose(), stream());
  EXPECT_EQ(value(ops::norm_l1(transposed, stream())), 15);
  EXPECT_EQ(value(ops::argmax(transposed, stream())), size - 2 * rows - 1);
}

}  // namespace
}  // namespace tidemark::test

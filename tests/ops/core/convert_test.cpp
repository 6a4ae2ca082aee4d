#include <cmath>
#include <limits>

#include "ops/core/buffer_of.hpp"
#include "ops/support/fixture.hpp"

namespace tidemark::test {
namespace {

using testing::ElementsAre;

TIDEMARK_OP_SUITE(Convert);

constexpr std::array numeric{ElementType::f64, ElementType::f32, ElementType::f16, ElementType::bf16,
                             ElementType::i8,  ElementType::i16, ElementType::i32, ElementType::i64,
                             ElementType::u8,  ElementType::u16, ElementType::u32, ElementType::u64};

TEST_P(Convert, CopyTakesAnyLayoutOnEitherSide) {
  for (const Dims& extents : {Dims{}, Dims{7}, Dims{37, 70}, Dims{3, 1, 5, 2}, Dims{4, 0}}) {
    const Values values = random_values(extents, 1, 0, 90);
    expect_agreement(numeric, {values, random_values(extents, 2, 0, 90)}, [](const Tensors& in, const Stream& on) {
      ops::copy(in[0], in[1], on);
      return Tensors{in[1], ops::clone(in[0], on), ops::dense(in[0], ops::Order::fortran, on)};
    });
    const Tensor to = make(random_values(extents, 2), ElementType::f64, Arrangement::gaps);
    ops::copy(make(values, ElementType::f64, Arrangement::fortran), to, stream());
    EXPECT_EQ(values_of(to).data, values.data);
  }
}

TEST_P(Convert, FillSetsTheViewAndNoMore) {
  expect_agreement(numeric, {random_values({5, 33}, 1, 0, 9)}, [](const Tensors& in, const Stream& on) {
    ops::fill(in[0].slice(0, 1, 4), 7, on);
    ops::fill(in[0].slice(0, 2, 2), 8, on);
    return in;
  });
  const Tensor x = make({{4}, {1, 2, 3, 4}});
  ops::fill(x.slice(0, 1, 4, 2), -0.5, stream());
  EXPECT_THAT(values_of(x).data, ElementsAre(1, -0.5, 3, -0.5));
}

TEST_P(Convert, FillKeepsEveryBitOfALargeInteger) {
  const auto filled = [&]<class T>(T /*element*/, auto value) {
    const Tensor x = ops::from_values(runtime(), std::array<T, 2>{}, {2});
    ops::fill(x, value, stream());
    return ops::to_vector<T>(x).back();
  };
  constexpr std::int64_t odd = (std::int64_t{1} << 53) + 1;
  EXPECT_EQ(filled(std::int64_t{}, odd), odd);
  EXPECT_EQ(filled(std::int64_t{}, -odd), -odd);
  EXPECT_EQ(filled(std::uint64_t{}, UINT64_MAX - 1), UINT64_MAX - 1);
  EXPECT_EQ(filled(std::uint64_t{}, -odd), 0);
  EXPECT_EQ(filled(std::int64_t{}, UINT64_MAX), INT64_MAX);
  EXPECT_EQ(filled(std::int8_t{}, 300), 127);
}

TEST_P(Convert, EveryTypeCastsToEveryOther) {
  const Values values{{2, 3}, {0, 1, 2, 35, 100, 127}};
  for (const ElementType from : numeric) {
    const Tensor source = make(values, from, Arrangement::block);
    for (const ElementType to : numeric) {
      const Tensor cast = ops::cast(source, to, stream());
      EXPECT_EQ(cast.type(), to);
      EXPECT_EQ(values_of(cast).data, values.data) << to_string(from) << " to " << to_string(to);
    }
    const Tensor truths = ops::cast(source, ElementType::boolean, stream());
    EXPECT_THAT(values_of(ops::cast(truths, from, stream())).data, ElementsAre(0, 1, 1, 1, 1, 1));
  }
}

TEST_P(Convert, CastsRoundSaturateAndWrapAsDocumented) {
  const auto cast = [&](const auto& values, ElementType type) {
    return ops::cast(ops::from_values(runtime(), values, {std::ssize(values)}), type, stream());
  };
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const std::array odd{-2.9, 2.9, 1e30, -infinity, std::nan("")};
  EXPECT_THAT(ops::to_vector<int>(cast(odd, ElementType::i8)), ElementsAre(-2, 2, 127, -128, 0));
  EXPECT_THAT(ops::to_vector<int>(cast(odd, ElementType::u16)), ElementsAre(0, 2, 65535, 0, 0));
  EXPECT_THAT(ops::to_vector<Index>(cast(odd, ElementType::i64)), ElementsAre(-2, 2, INT64_MAX, INT64_MIN, 0));
  EXPECT_THAT(ops::to_vector<int>(cast(odd, ElementType::boolean)), ElementsAre(1, 1, 1, 1, 1));
  EXPECT_THAT(ops::to_vector<int>(cast(std::array{257, -1}, ElementType::u8)), ElementsAre(1, 255));
  EXPECT_EQ(ops::item<std::uint64_t>(cast(std::array{INT64_MAX}, ElementType::u64)), INT64_MAX);
  // Through a float, the first would round twice and come to 2048.
  EXPECT_THAT(values_of(cast(std::array{2049.00001, 2049.0, 1e6}, ElementType::f16)).data,
              ElementsAre(2050, 2048, infinity));
}

TEST_P(Convert, CopyBroadcastsItsSource) {
  const Tensor to = ops::make_tensor(runtime(), ElementType::i32, {2, 3});
  ops::copy(make({{2, 1}, {4, 5}}), to, stream());
  EXPECT_THAT(values_of(to).data, ElementsAre(4, 4, 4, 5, 5, 5));
  EXPECT_THAT([&] { ops::copy(make({{2}, {4, 5}}), to, stream()); },
              is_refused("copy(from: f32[2], to: i32[2, 3]): [2] cannot be broadcast to [2, 3]"));
}

TEST_P(Convert, ViewsAreFreeAndCopiesAreCounted) {
  const Tensor x = make({{2, 3}, {0, 1, 2, 3, 4, 5}});
  const auto id = [](const Tensor& tensor) { return buffer_of(tensor).info().id; };
  EXPECT_EQ(copies_in([&] {
              EXPECT_EQ(id(ops::dense(x, stream())), id(x));
              EXPECT_EQ(id(ops::dense(x.transpose(), ops::Order::fortran, stream())), id(x));
              EXPECT_EQ(id(ops::cast(x, ElementType::f32, stream())), id(x));
              EXPECT_EQ(id(ops::reshape(x, {3, -1}, stream())), id(x));
            }),
            0U);
  Tensor flat;
  EXPECT_EQ(copies_in([&] { flat = ops::reshape(x.transpose(), {-1}, stream()); }), 1U);
  EXPECT_THAT(values_of(flat).data, ElementsAre(0, 3, 1, 4, 2, 5));
  EXPECT_EQ(ops::stats(runtime()).copied_bytes, 24U);
}

TEST_P(Convert, ViewsOfOneBufferOverlapOnlyWhereTheirOffsetsPutThem) {
  const Tensor all = make({{6}, {0, 1, 2, 3, 4, 5}});
  const auto part = [&](std::size_t offset) { return Tensor{buffer_of(all).view(offset, 3)}; };
  EXPECT_EQ(copies_in([&] { ops::copy(part(0), part(1), stream()); }), 1U);
  EXPECT_THAT(values_of(all).data, ElementsAre(0, 0, 1, 2, 4, 5));
  EXPECT_EQ(copies_in([&] { ops::copy(part(3).flip(0), part(0), stream()); }), 0U);
  EXPECT_THAT(values_of(all).data, ElementsAre(5, 4, 2, 2, 4, 5));
}

TEST_P(Convert, ReshapeRefusesWhatDoesNotFit) {
  const Tensor x = make(random_values({2, 3}, 1));
  EXPECT_THAT([&] { ops::reshape(x, {4, -1}, stream()); },
              is_refused("reshape(tensor: f32[2, 3]): its elements do not fill the extents [4, -1]"));
  EXPECT_THAT([&] { ops::reshape(x, {-1, -1}, stream()); }, is_refused("negative"));
  EXPECT_THAT([&] { ops::reshape(x, {0, -1}, stream()); }, is_refused("do not fill"));
}

}  // namespace
}  // namespace tidemark::test

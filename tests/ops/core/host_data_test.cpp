#include "tidemark/serialization.hpp"

#include "ops/core/buffer_of.hpp"
#include "ops/support/fixture.hpp"
#include "support/process.hpp"

namespace tidemark::test {
namespace {

using testing::ElementsAre;

TIDEMARK_OP_SUITE(HostData);

std::uint64_t driver_copies() {
  std::uint64_t count = 0;
  for (const CallStats& call : call_stats())
    count += call.name == "host.copy" || call.name == "cuMemcpyAsync" ? call.count : 0;
  return count;
}

TEST_P(HostData, ABatchIsConvertedOnTheHostAndUploadedInOneTransfer) {
  const Tensors items{make({{2, 2}, {1, 2, 3, 4}}, ElementType::f64),
                      make({{2, 2}, {5, 6, 7, 8}}, ElementType::u8, Arrangement::gaps),
                      make({{2, 2}, {9, 10, 11, 12}}, ElementType::f32, Arrangement::fortran)};
  const std::uint64_t before = driver_copies();
  const Tensor batch = ops::upload_batch(items, ElementType::f16, stream());
  EXPECT_EQ(driver_copies() - before, 1U);
  EXPECT_EQ(runtime().buffer_stats().uploaded_bytes, 12 * sizeof(Half));
  EXPECT_EQ(to_string(batch), "f16[3, 2, 2]");
  EXPECT_THAT(values_of(ops::clone(batch, stream())).data, ElementsAre(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12));
  EXPECT_EQ(runtime().buffer_stats().uploaded_bytes, 12 * sizeof(Half));
}

TEST_P(HostData, ABatchNeedsEqualExtents) {
  const Tensors items{make(random_values({2}, 1)), make(random_values({3}, 1))};
  EXPECT_THAT([&] { ops::upload_batch(items, ElementType::f32, stream()); },
              is_refused("upload_batch: tensor 1 is f32[3], and the first is f32[2]"));
  EXPECT_THAT([&] { ops::upload_batch({}, ElementType::f32, stream()); }, is_refused("no tensors"));
  EXPECT_EQ(ops::upload_batch(Tensors(3), ElementType::f32, stream()).extents(), (Dims{3, 0}));
}

TEST_P(HostData, ValuesMustFillTheExtents) {
  EXPECT_THAT([&] { ops::from_values(runtime(), std::array{1, 2, 3}, {2, 2}); },
              is_refused("from_values: 3 values do not fill the extents [2, 2]"));
  EXPECT_THAT([&] { ops::item<int>(make({{2}, {1, 2}})); }, is_refused("f32[2] does not have exactly one element"));
}

TEST_P(HostData, EqualConstantsAreSharedAndNeverWritten) {
  const Tensor first = ops::constant(std::array{1.0F, 2.0F}, {2}, stream());
  const Tensor second = ops::constant(std::vector{1.0F, 2.0F}, {2, 1}, runtime().make_stream());
  EXPECT_EQ(buffer_of(first).info().id, buffer_of(second).info().id);
  EXPECT_THAT([&] { ops::fill(first, 0, stream()); }, is_refused("is constant"));
  EXPECT_THAT(values_of(ops::clone(second, stream())).data, ElementsAre(1, 2));
}

TEST_P(HostData, ATensorComesBackFromAFileWithItsShape) {
  const TemporaryFolder folder;
  for (const Dims& extents : {Dims{}, Dims{3, 0}, Dims{2, 3, 4}}) {
    for (const Arrangement arrangement : arrangements) {
      const Tensor saved = make(random_values(extents, 1), ElementType::bf16, arrangement);
      save(ops::to_stored(saved), folder.path() / "x.tdmb");
      const Tensor loaded = ops::to_tensor(load(runtime(), folder.path() / "x.tdmb"));
      EXPECT_EQ(loaded.type(), ElementType::bf16);
      EXPECT_TRUE(near(loaded, values_of(saved), 0));
      EXPECT_EQ(buffer_of(loaded).size(), static_cast<std::size_t>(saved.size()));
      EXPECT_TRUE(arrangement != Arrangement::fortran || loaded.layout().is_dense(ops::Order::fortran));
    }
  }
}

TEST_P(HostData, AStoredShapeThatDoesNotFitIsRefused) {
  const AnyBuffer buffer = buffer_of(make(random_values({6}, 1)));
  const auto load_with = [&](const Stored::Shape& shape) {
    return [this, record = serialize({buffer, shape})] { ops::to_tensor(deserialize(runtime(), record)); };
  };
  EXPECT_THAT(load_with({{2, 4}, {4, 1}}), is_refused("reaches elements 0 to 7 of a buffer that has 6"));
  EXPECT_THAT(load_with({{2, 3}, {1}}), is_refused("not one for each"));
  EXPECT_THAT(load_with({std::vector<Index>(9, 1), std::vector<Index>(9, 1)}), is_refused("at most 8 axes"));
  EXPECT_THAT(load_with({{Index{1} << 40}, {0}}), is_refused("does not account for"));
  EXPECT_EQ(ops::to_tensor(deserialize(runtime(), serialize(buffer))).extents(), Dims{6});
}

}  // namespace
}  // namespace tidemark::test

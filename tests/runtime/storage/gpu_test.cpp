#include "support/gpu.hpp"

#include "tidemark/constant_cache.hpp"
#include "tidemark/copy.hpp"
#include "tidemark/serialization.hpp"

#include "runtime/storage/support.hpp"
#include "support/process.hpp"

namespace tidemark::test {
namespace {

TEST(StorageOnGpu, RoundTripsFromAConstantToAFileAndBack) {
  TIDEMARK_NEED_GPU();
  Runtime runtime{{.device = "cuda:0"}};
  const Stream stream = runtime.make_stream();
  std::vector<float> expected(1'000'000);
  std::iota(expected.begin(), expected.end(), 0.0F);

  ConstantCache cache{runtime};
  const Buffer<float> values = runtime.buffer<float>(expected.size());
  copy(cache.get(expected, stream), values, stream);
  cache.purge();
  copy(values.view(0, values.size() - 1), values.view(1, values.size() - 1), stream);
  expected.insert(expected.begin(), 0);
  expected.pop_back();
  EXPECT_EQ(values.info().status, BufferStatus::device);

  const TemporaryFolder folder;
  save(compress(values, Codec::zstd), folder.path() / "values");
  const Buffer<float> loaded = values.like();
  copy(load(runtime, folder.path() / "values").compressed(), loaded);
  loaded.relocate(stream);
  EXPECT_EQ(values_of<float>(loaded), expected);

  const StringBuffer strings{runtime, Strings{"ebb", "潮"}};
  strings.offsets().relocate(stream);
  strings.bytes().relocate(stream);
  EXPECT_THAT(strings_of(deserialize(runtime, serialize(strings)).strings()), testing::ElementsAre("ebb", "潮"));
}

}  // namespace
}  // namespace tidemark::test

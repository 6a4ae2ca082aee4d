// The CUDA provider's caches, settings and stand-ins.

#include <algorithm>

#include "ops/dnn/calls.hpp"
#include "ops/dnn/layer_cases.hpp"

namespace tidemark::test {
namespace {

class DnnProvider : public OpTest {
 protected:
  CacheStats lookups(const std::string& name) {
    const std::vector<CacheStats> caches = ops::stats(runtime()).caches;
    const auto found = std::ranges::find(caches, name, &CacheStats::name);
    return found == caches.end() ? CacheStats{} : *found;
  }
};
INSTANTIATE_TEST_SUITE_P(, DnnProvider, testing::Values("cuda"), [](const auto& each) { return each.param; });

TEST_P(DnnProvider, ALaterStreamTakesOverAHandle) {
  const Tensor x = make(filled({1, 1, 1, 1}, 2));
  for (int round = 0; round < 3; ++round) {
    const Stream brief = runtime().make_stream();
    EXPECT_TRUE(near(dnn::convolve(x, x, {}, brief), filled({1, 1, 1, 1}, 4)));
    stream().synchronize();
  }
  EXPECT_GE(lookups("cudnn_handles").hits, 1U);
}

TEST_P(DnnProvider, DeterministicRunsGiveTheSameBits) {
  ops::configure(runtime(), {.deterministic = true});
  for (const ElementType type : floating) {
    const Tensor x = make(random_values({16, 6, 33, 31}, 1), type);
    const Tensor w = make(random_values({6, 6, 5, 5}, 2), type);
    const auto run = [&] {
      const dnn::Convolution how{.padding = {2}, .stride = {2}};
      const Tensor y = dnn::convolve(x, w, how, stream());
      std::vector bits{values_of(y).data, values_of(dnn::convolve_backward_data(y, w, x.extents(), how, stream())).data,
                       values_of(dnn::convolve_backward_filter(x, y, w.extents(), how, stream())).data,
                       values_of(dnn::convolve_backward_bias(y, stream())).data};
      for (const dnn::Pool mode : {dnn::Pool::max, dnn::Pool::average}) {
        const dnn::Pooling overlapping{.mode = mode, .window = {5}, .padding = {2}, .stride = {1}};
        bits.push_back(
            values_of(dnn::pool_backward(x, dnn::pool(x, overlapping, stream()), x, overlapping, stream())).data);
      }
      return bits;
    };
    const auto first = run();
    for (int round = 0; round < 4; ++round) EXPECT_TRUE(run() == first) << to_string(type);
  }
}

TEST_P(DnnProvider, OnlyWhatCudnnLacksGetsStagingCopies) {
  for (const ElementType type : floating) {
    SCOPED_TRACE(to_string(type));
    const Tensor x = make(random_values({2, 3, 3, 3}, 1), type);
    const Tensor last = channels_last(x, stream());
    const auto copies_are = [&](unsigned count, const std::function<void()>& work) { return copies_in(work) == count; };
    EXPECT_TRUE(copies_are(0, [&] { dnn::lrn(x, {}, stream()); }));
    EXPECT_TRUE(copies_are(0, [&] { dnn::reduce(x, {}, stream()); }));
    EXPECT_TRUE(copies_are(0, [&] { dnn::convolve_backward_bias(x, stream()); }));
    EXPECT_TRUE(copies_are(0, [&] { dnn::softmax(dnn::pool(x, {.window = {2}}, stream()), {}, stream()); }));

    const dnn::Convolution how{.padding = {1}};
    Tensor y;
    EXPECT_TRUE(copies_are(0, [&] { y = dnn::convolve(last, last, how, stream()); }));
    EXPECT_TRUE(copies_are(type == ElementType::f64 ? 3 : 0,
                           [&] { y = dnn::convolve_backward_data(y, last, x.extents(), how, stream()); }));
    EXPECT_TRUE(has_channels_last(y));
    // The second sample starts at no multiple of 16 bytes.
    EXPECT_TRUE(copies_are(1, [&] { dnn::convolve(x.slice(0, 1, 2), x, {}, stream()); }));
    EXPECT_TRUE(copies_are(0, [&] { dnn::activate(x.slice(0, 1, 2), {}, stream()); }));
  }
}

}  // namespace
}  // namespace tidemark::test

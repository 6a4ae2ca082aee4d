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

TEST_P(DnnProvider, AWarmConvolutionIsOneLookupAndOneCall) {
  const Tensor x = make(random_values({2, 8, 19, 17}, 1));
  const Tensor w = make(random_values({8, 8, 3, 3}, 2));
  ops::configure(runtime(), {.device_timing = ops::DeviceTiming::off});
  dnn::convolve(x, w, {}, stream());
  const CacheStats descriptors = lookups("dnn_descriptors");
  const CacheStats algorithms = lookups("dnn_algorithms");
  const std::size_t reserved = runtime().stats().bytes.reserved;
  const std::uint64_t calls = calls_on_this_thread(CallKind::library);

  dnn::convolve(x, w, {}, stream());
  EXPECT_EQ(calls_on_this_thread(CallKind::library), calls + 1);
  EXPECT_EQ(lookups("dnn_algorithms").hits, algorithms.hits + 1);
  EXPECT_EQ(lookups("dnn_descriptors").hits, descriptors.hits);
  EXPECT_EQ(runtime().stats().bytes.reserved, reserved);
}

TEST_P(DnnProvider, EachSettingHasItsOwnChoice) {
  static Index unseen_height = 100;  // the caches last as long as the process
  const Tensor x = make(random_values({2, 3, ++unseen_height, 5}, 1));
  const Tensor w = make(random_values({2, 3, 3, 3}, 2));
  for (int round = 0; round < 2; ++round) {
    for (const ops::Settings& settings :
         {ops::Settings{}, {.tf32 = true}, {.deterministic = true}, {.scratch_limit = 1_MiB}}) {
      ops::configure(runtime(), settings);
      dnn::convolve(x, w, {}, stream());
    }
  }
  EXPECT_EQ(lookups("dnn_algorithms").misses, 4U);
  EXPECT_EQ(lookups("dnn_algorithms").hits, 4U);
}

TEST_P(DnnProvider, TheDescriptorsUsedLongestAgoAreDropped) {
  const Tensor x = make(filled({3000, 1}, 0));
  const auto misses_for = [&](Index size) {
    const std::uint64_t before = lookups("dnn_descriptors").misses;
    dnn::lrn(x.slice(0, 0, size), {}, stream());
    return lookups("dnn_descriptors").misses - before;
  };
  misses_for(1);
  misses_for(2);
  for (Index size = 3; size < 3000; ++size) {
    misses_for(size);
    ASSERT_EQ(misses_for(2), 0U);
  }
  EXPECT_EQ(misses_for(1), 1U);
}

TEST_P(DnnProvider, ALaterStreamTakesOverAHandle) {
  const Tensor x = make(filled({4, 1}, 2));
  for (int round = 0; round < 3; ++round) {
    const Stream brief = runtime().make_stream();
    EXPECT_TRUE(near(dnn::lrn(x, {.alpha = 0, .beta = 1}, brief), filled({4, 1}, 1)));
    stream().synchronize();
  }
  EXPECT_GE(lookups("cudnn_handles").hits, 1U);
}

TEST_P(DnnProvider, ScratchStaysWithinTheLimit) {
  const Tensor x = make(random_values({32, 64, 28, 28}, 1));
  const Tensor w = make(random_values({64, 64, 3, 3}, 2));
  const auto scratch_within = [&](std::size_t limit) {
    ops::configure(runtime(), {.tf32 = true, .scratch_limit = limit});
    const Tensor y = dnn::convolve(x, w, {.padding = {1}}, stream());
    return runtime().stats().peak_requested - runtime().stats().bytes.requested;
  };
  EXPECT_EQ(scratch_within(0), 0U);
  EXPECT_LE(scratch_within(1_MiB), 1_MiB);
  EXPECT_GT(scratch_within(1_GiB), 1_MiB);
}

TEST_P(DnnProvider, SaysSoIfNoAlgorithmFits) {
  const Tensor x = make(random_values({32, 64, 28, 28}, 1));
  ops::configure(runtime(), {.deterministic = true, .scratch_limit = 0});
  EXPECT_THAT([&] { dnn::convolve_backward_filter(x, x, {64, 64, 3, 3}, {.padding = {1}}, stream()); },
              testing::ThrowsMessage<SystemError>(testing::HasSubstr(
                  "no deterministic algorithm for f32[32, 64, 28, 28] and a filter of [64, 64, 3, 3] within a "
                  "scratch_limit of 0 bytes")));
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

TEST_P(DnnProvider, Tf32IsTheCallersChoice) {
  // TF32 rounds this to 1.
  const Tensor x = channels_last(make(filled({8, 64, 16, 16}, 1 + 0x1p-12)), stream());
  const Tensor w = make(filled({64, 64, 1, 1}, 1));
  EXPECT_EQ(values_of(dnn::convolve(x, w, {}, stream())).data[0], 64 + 0x1p-6);
  ops::configure(runtime(), {.tf32 = true});
  EXPECT_EQ(values_of(dnn::convolve(x, w, {}, stream())).data[0], 64);
}

TEST_P(DnnProvider, ReluAndTheIdentityAreFused) {
  const Tensor x = channels_last(make(random_values({2, 8, 9, 9}, 1), ElementType::f16), stream());
  const Tensor w = make(random_values({8, 8, 3, 3}, 2), ElementType::f16);
  const Tensor bias = make(random_values({8}, 3), ElementType::f16);
  const auto fused_calls = [&](dnn::Function function) {
    return calls_in("cudnnConvolutionBiasActivationForward",
                    [&] { dnn::convolve_bias_activate(x, w, bias, {}, {function}, stream()); });
  };
  EXPECT_EQ(fused_calls(dnn::Function::relu), 1U);
  EXPECT_EQ(fused_calls(dnn::Function::identity), 1U);
  EXPECT_EQ(fused_calls(dnn::Function::sigmoid), 0U);
}

TEST_P(DnnProvider, OnlyWhatCudnnLacksGetsStagingCopies) {
  for (const ElementType type : floating) {
    SCOPED_TRACE(to_string(type));
    const Tensor x = make(random_values({2, 3, 3, 3}, 1), type);
    const Tensor last = channels_last(x, stream());
    const auto copies_are = [&](unsigned count, const std::function<void()>& work) { return copies_in(work) == count; };
    const unsigned for_bf16 = type == ElementType::bf16 ? 2 : 0;
    EXPECT_TRUE(copies_are(for_bf16, [&] { dnn::lrn(x, {}, stream()); }));
    EXPECT_TRUE(copies_are(0, [&] { dnn::reduce(x, {}, stream()); }));
    EXPECT_TRUE(copies_are(for_bf16, [&] { dnn::convolve_backward_bias(x, stream()); }));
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

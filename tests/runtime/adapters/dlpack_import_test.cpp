#include <atomic>
#include <chrono>
#include <thread>

#include "tidemark/ops/dlpack.hpp"

#include "ops/support/fixture.hpp"

namespace tidemark::test {
namespace {

using ops::from_dlpack;

TIDEMARK_OP_SUITE(DlpackImport);

/// Another library's f32[2, 3] in C order, on the device, which holds 0 to 5.
struct Producer {
  explicit Producer(OpTest& test) : memory{test.runtime().allocate(sizeof values, test.stream())} {
    test.runtime().device().copy(memory.data(), values.data(), sizeof values, test.stream().handle());
    test.stream().synchronize();
    tensor = {.data = memory.data(),
              .device = {test.on_gpu() ? kDLCUDA : kDLCPU, 0},
              .ndim = 2,
              .dtype = {kDLFloat, 32, 1},
              .shape = shape.data(),
              .strides = strides.data()};
  }

  ops::DlpackTensor give() { return ops::DlpackTensor{&managed}; }

  std::array<float, 6> values{0, 1, 2, 3, 4, 5};
  std::array<std::int64_t, 2> shape{2, 3};
  std::array<std::int64_t, 2> strides{3, 1};
  Allocation memory;
  int deletions = 0;
  DLManagedTensorVersioned managed{
      .version = {1, 0},
      .manager_ctx = this,
      .deleter = [](DLManagedTensorVersioned* self) { ++static_cast<Producer*>(self->manager_ctx)->deletions; },
      .dl_tensor = {.device = {kDLCPU, 0}}};
  DLTensor& tensor = managed.dl_tensor;
};

std::vector<float> floats_in(const Tensor& tensor, const Stream& stream) {
  return ops::to_vector<float>(ops::clone(tensor, stream));
}

TEST_P(DlpackImport, StridesAndTheByteOffsetAreFollowed) {
  Producer producer{*this};
  producer.shape = {2, 2};
  producer.strides = {-2, 3};
  producer.tensor.byte_offset = 2 * sizeof(float);
  EXPECT_EQ(floats_in(from_dlpack(producer.give(), stream()), stream()), (std::vector<float>{2, 5, 0, 3}));

  producer.tensor.strides = nullptr;
  producer.managed.deleter = nullptr;
  EXPECT_EQ(floats_in(from_dlpack(producer.give(), stream()), stream()), (std::vector<float>{2, 3, 4, 5}));

  producer.shape = {2, 0};
  producer.tensor.data = nullptr;
  EXPECT_EQ(from_dlpack(producer.give(), stream()).extents(), (Dims{2, 0}));
}

TEST_P(DlpackImport, TheDeleterIsCalledOnceTheLastViewAndItsWorkAreGone) {
  Producer producer{*this};
  Tensor row = from_dlpack(producer.give(), stream()).select(0, 1);
  ops::fill(row, 9, stream());
  std::atomic<bool> done = false;
  const auto slow_work = [&] {
    std::this_thread::sleep_for(std::chrono::milliseconds{20});
    done = true;
  };
  runtime().device().enqueue(slow_work, stream().handle());
  EXPECT_EQ(producer.deletions, 0);

  std::jthread{[&] { row = {}; }}.join();
  EXPECT_EQ(producer.deletions, 1);
  EXPECT_TRUE(done);
  EXPECT_EQ(floats_in(from_dlpack(producer.give(), stream()), stream()), (std::vector<float>{0, 1, 2, 9, 9, 9}));
}

TEST_P(DlpackImport, ItFollowsTheStreamThatWritesIt) {
  Producer producer{*this};
  const Stream theirs = runtime().make_stream("theirs");
  floats_in(from_dlpack(producer.give(), stream()), stream());  // so that loading the kernels hides no race
  runtime().device().enqueue([] { std::this_thread::sleep_for(std::chrono::milliseconds{50}); }, theirs.handle());
  runtime().device().fill(producer.memory.data(), std::byte{0}, sizeof producer.values, theirs.handle());
  EXPECT_EQ(floats_in(from_dlpack(producer.give(), stream(), theirs.handle()), stream()), std::vector<float>(6, 0));
}

TEST_P(DlpackImport, OpsRespectItsStreamAndItsReadOnlyFlag) {
  Producer producer{*this};
  producer.managed.flags = DLPACK_FLAG_BITMASK_READ_ONLY;
  const Tensor view = from_dlpack(producer.give(), stream()).select(1, 0);
  EXPECT_THAT([&] { ops::fill(view, 1, stream()); }, is_refused("fill(tensor: f32[2]): tensor was imported read-only"));
  EXPECT_THAT([&] { ops::to_dlpack(view, stream()); }, is_refused("it was imported read-only"));
  EXPECT_EQ(ops::to_dlpack(view, stream(), ops::Sharing::read_only)->dl_tensor.data, producer.memory.data());

  const Stream other = runtime().make_stream("other");
  EXPECT_THAT([&] { ops::clone(view, other); }, is_refused("and not for \"other\""));
  EXPECT_EQ(floats_in(view, stream()), (std::vector<float>{0, 3}));
}

TEST_P(DlpackImport, PageableMemoryIsCopiedInstead) {
  Producer producer{*this};
  producer.tensor.data = producer.values.data();
  producer.tensor.device = {kDLCPU, 0};
  producer.shape = {3, 2};
  producer.strides = {1, 3};
  ops::DlpackTensor managed = producer.give();
  EXPECT_THAT([&] { from_dlpack(std::move(managed), stream()); }, is_refused("copy it in with copy_from_dlpack"));

  const Tensor copy = ops::copy_from_dlpack(producer.give(), runtime());
  EXPECT_EQ(producer.deletions, 1);
  producer.values.fill(-1);
  EXPECT_EQ(floats_in(copy, stream()), (std::vector<float>{0, 3, 1, 4, 2, 5}));

  producer.tensor.device = {kDLCUDA, 0};
  EXPECT_THAT([&] { ops::copy_from_dlpack(managed, runtime()); }, is_refused("where the host cannot read it"));
}

TEST_P(DlpackImport, WhatCannotBeUsedIsRefusedAndStaysTheCallers) {
  const auto expect_refusal = [&](void (*spoil)(Producer&), const std::string& text) {
    Producer producer{*this};
    spoil(producer);
    ops::DlpackTensor managed = producer.give();
    EXPECT_THAT([&] { from_dlpack(std::move(managed), stream()); },
                testing::ThrowsMessage<Error>(testing::HasSubstr(text)));
    EXPECT_EQ(producer.deletions, 0) << text;
    managed.reset();
    EXPECT_EQ(producer.deletions, 1) << text;
  };
  expect_refusal([](Producer& it) { it.managed.version.major = 2; }, "is of version 2");
  expect_refusal([](Producer& it) { it.tensor.dtype = {kDLComplex, 64, 1}; }, "lacks: code 5, bits 64, lanes 1");
  expect_refusal([](Producer& it) { it.tensor.dtype.lanes = 4; }, "lanes 4");
  expect_refusal([](Producer& it) { it.tensor.device = {kDLROCM, 0}; }, "neither CUDA nor the host");
  expect_refusal([](Producer& it) { it.tensor.device = {kDLCUDA, 7}; }, "f32[2, 3] is on cuda:7");
  expect_refusal([](Producer& it) { it.tensor.ndim = 9; }, "has 9 axes");
  expect_refusal([](Producer& it) { it.tensor.ndim = -1; }, "has -1 axes");
  expect_refusal([](Producer& it) { it.tensor.shape = nullptr; }, "no shape");
  expect_refusal([](Producer& it) { it.tensor.data = nullptr; }, "null pointer");
  expect_refusal([](Producer& it) { it.tensor.byte_offset = 2; }, "not aligned");
  expect_refusal([](Producer& it) { it.shape[0] = -2; }, "negative");
  expect_refusal([](Producer& it) { it.strides[0] = INT64_MAX; }, "beyond any memory");
  expect_refusal([](Producer& it) { it.shape[0] = 3; }, "out_of_bounds");

  Producer producer{*this};
  EXPECT_THAT([&] { from_dlpack(nullptr, stream()); }, is_refused("is null"));
  EXPECT_THAT([&] { from_dlpack(producer.give(), runtime().bare_stream(stream().handle())); }, is_refused("bare"));
}

}  // namespace
}  // namespace tidemark::test

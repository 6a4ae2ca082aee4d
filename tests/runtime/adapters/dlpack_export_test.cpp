#include <chrono>
#include <thread>

#include "tidemark/ops/dlpack.hpp"
#include "tidemark/workspace.hpp"

#include "ops/support/fixture.hpp"

namespace tidemark::test {
namespace {

using ops::DlpackTensor;
using ops::Sharing;
using ops::to_dlpack;

TIDEMARK_OP_SUITE(DlpackExport);

std::vector<Index> listed(const std::int64_t* values, const DLTensor& tensor) { return {values, values + tensor.ndim}; }

/// As another library would: by its pointer, in work that it queues on the stream.
float fetch_float(const DLTensor& tensor, Index offset, const Stream& stream) {
  float value = 0;
  RuntimeRef{stream}.device().copy(&value, static_cast<const float*>(tensor.data) + offset, sizeof value,
                                   stream.handle());
  stream.synchronize();
  return value;
}

TEST_P(DlpackExport, AViewKeepsItsStridesAndStartsAtItsFirstElement) {
  const Tensor matrix = make({{2, 3}, {0, 1, 2, 3, 4, 5}});
  const DlpackTensor exported = to_dlpack(matrix.flip(1).transpose(), stream());
  const DLTensor& tensor = exported->dl_tensor;
  EXPECT_EQ(exported->version.major, 1);
  EXPECT_EQ(exported->flags, 0);
  EXPECT_EQ(tensor.device.device_type, on_gpu() ? kDLCUDA : kDLCPU);
  EXPECT_EQ(tensor.device.device_id, 0);
  EXPECT_EQ(listed(tensor.shape, tensor), (std::vector<Index>{3, 2}));
  EXPECT_EQ(listed(tensor.strides, tensor), (std::vector<Index>{-1, 3}));
  EXPECT_EQ(tensor.byte_offset, 0);
  EXPECT_EQ(fetch_float(tensor, 0, stream()), 2);
  EXPECT_EQ(fetch_float(tensor, -2 + 3, stream()), 3);
}

TEST_P(DlpackExport, EveryTypeHasItsCodeAndComesBack) {
  using enum ElementType;
  struct Expected {
    ElementType type;
    int code;
    int bits;
  };
  for (const auto [type, code, bits] : std::initializer_list<Expected>{{f64, 2, 64},
                                                                       {f32, 2, 32},
                                                                       {f16, 2, 16},
                                                                       {bf16, 4, 16},
                                                                       {i8, 0, 8},
                                                                       {i16, 0, 16},
                                                                       {i32, 0, 32},
                                                                       {i64, 0, 64},
                                                                       {u8, 1, 8},
                                                                       {u16, 1, 16},
                                                                       {u32, 1, 32},
                                                                       {u64, 1, 64},
                                                                       {boolean, 6, 8},
                                                                       {utf8, 1, 8}}) {
    DlpackTensor exported = to_dlpack(ops::make_tensor(runtime(), type, {3}, {.zeroed = true}), stream());
    const DLDataType given = exported->dl_tensor.dtype;
    EXPECT_EQ((std::array<int, 3>{given.code, given.bits, given.lanes}), (std::array{code, bits, 1}));
    EXPECT_EQ(ops::from_dlpack(std::move(exported), stream()).type(), type == utf8 ? u8 : type);
  }
}

TEST_P(DlpackExport, AScalarHasNoAxesAndAnEmptyTensorNoData) {
  const DlpackTensor scalar = to_dlpack(make({{}, {7}}), stream());
  EXPECT_EQ(scalar->dl_tensor.ndim, 0);
  EXPECT_EQ(fetch_float(scalar->dl_tensor, 0, stream()), 7);
  const DlpackTensor empty = to_dlpack(ops::make_tensor(runtime(), ElementType::f32, {2, 0}), stream());
  EXPECT_EQ(listed(empty->dl_tensor.shape, empty->dl_tensor), (std::vector<Index>{2, 0}));
  EXPECT_EQ(empty->dl_tensor.data, nullptr);
}

TEST_P(DlpackExport, TheHostSeesQueuedWorkAndItsWritesReachTheDevice) {
  const Tensor tensor = ops::make_tensor(runtime(), ElementType::f32, {2});
  ops::fill(tensor, 3, stream());
  {
    const DlpackTensor exported = to_dlpack(tensor, host);
    EXPECT_EQ(exported->dl_tensor.device.device_type, kDLCPU);
    auto* const values = static_cast<float*>(exported->dl_tensor.data);
    values[1] = values[0] + 1;
  }
  EXPECT_EQ(ops::to_vector<float>(ops::clone(tensor, stream())), (std::vector<float>{3, 4}));
}

TEST_P(DlpackExport, WorkIsOrderedIntoTheOtherLibrarysStreamAndOutOfIt) {
  const auto dawdle = [&](const Stream& on) {
    runtime().device().enqueue([] { std::this_thread::sleep_for(std::chrono::milliseconds{20}); }, on.handle());
  };
  Runtime other_library{{.device = GetParam()}};
  for (const Stream& theirs : {runtime().make_stream("known"), other_library.make_stream("unknown")}) {
    SCOPED_TRACE(theirs.name());
    const Tensor tensor = ops::make_tensor(runtime(), ElementType::f32, {2});
    ops::fill(tensor, 1, stream());
    dawdle(stream());
    ops::fill(tensor, 3, stream());

    DlpackTensor exported = to_dlpack(tensor, runtime().stream_for(theirs.handle()));
    EXPECT_EQ(fetch_float(exported->dl_tensor, 1, theirs), 3);
    dawdle(theirs);
    runtime().device().fill(exported->dl_tensor.data, std::byte{0}, sizeof(float), theirs.handle());
    std::jthread{[&] { exported.reset(); }}.join();
    EXPECT_EQ(ops::to_vector<float>(tensor), (std::vector<float>{0, 3}));
  }
}

TEST_P(DlpackExport, ItIsNeitherSpilledNorMovedUntilTheDeleterIsCalled) {
  Runtime small{{.device = GetParam(), .limit = 8_MiB}};
  const Stream on = small.make_stream();
  const AnyBuffer buffer = small.buffer(ElementType::u8, 6_MiB, {.zeroed = true});
  DlpackTensor exported = to_dlpack(buffer, on, Sharing::read_only);

  EXPECT_THROW(static_cast<void>(small.allocate(6_MiB, on)), OutOfMemory);
  EXPECT_THAT([&] { buffer.relocate(host); }, is_refused("still open"));
  EXPECT_THAT([&] { static_cast<void>(buffer.read_bytes(stream())); }, is_refused("still open"));
  EXPECT_EQ(buffer.info().device.address, exported->dl_tensor.data);

  exported.reset();
  EXPECT_NE(small.allocate(6_MiB, on).data(), nullptr);
  EXPECT_EQ(buffer.info().status, BufferStatus::spilled);
}

TEST_P(DlpackExport, TheHostCannotReadWhatAnotherLibraryMayBeWriting) {
  const Tensor tensor = make({{1}, {5}});
  {
    const DlpackTensor reader = to_dlpack(tensor, stream(), Sharing::read_only);
    EXPECT_EQ(reader->flags, DLPACK_FLAG_BITMASK_READ_ONLY);
    EXPECT_EQ(ops::item<int>(tensor), 5);
  }
  const DlpackTensor writer = to_dlpack(tensor, stream());
  EXPECT_THAT([&] { ops::item<int>(tensor); }, is_refused("still open for writing"));
}

TEST_P(DlpackExport, ItOutlivesItsTensorAndItsRuntime) {
  DlpackTensor exported;
  {
    Runtime brief{{.device = GetParam(), .limit = 8_MiB}};
    const Stream on = brief.make_stream();
    exported = to_dlpack(ops::from_values(brief, std::array{8.0F}, {1}), on);
    on.synchronize();
  }
  EXPECT_EQ(fetch_float(exported->dl_tensor, 0, stream()), 8);
  std::jthread{[&] { exported.reset(); }}.join();
}

TEST_P(DlpackExport, WhatCannotBeSharedIsRefused) {
  const Tensor constant = ops::constant(std::array{1.0F}, {1}, stream());
  EXPECT_THAT([&] { to_dlpack(constant, stream()); }, is_refused("is constant"));
  EXPECT_EQ(fetch_float(to_dlpack(constant, stream(), Sharing::read_only)->dl_tensor, 0, stream()), 1);

  const Allocation block = runtime().allocate(4, stream());
  const Tensor wrapped = Tensor::wrap(block.data(), ElementType::f32, ops::Layout::dense({1}));
  EXPECT_EQ(to_dlpack(wrapped, stream())->dl_tensor.data, block.data());
  EXPECT_THAT([&] { to_dlpack(wrapped, host); }, is_refused("f32[1] cannot be exported: it has no buffer"));

  const WorkspaceScope scope = Workspace{runtime(), "step"}.enter(stream());
  EXPECT_THAT([&] { to_dlpack(make({{1}, {1}}), stream()); }, is_refused("is in the workspace \"step\""));
}

}  // namespace
}  // namespace tidemark::test

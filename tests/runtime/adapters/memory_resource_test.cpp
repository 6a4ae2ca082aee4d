// On the simulator, which reports any two uses of the same bytes that nothing orders.

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

#include "tidemark/cccl.hpp"

#include "runtime/adapters/null_stream.hpp"
#include "runtime/allocator/simulated.hpp"

namespace tidemark::test {
namespace {

using Resources = Simulated;

cudaStream_t as_cuda(StreamHandle handle) {
  return reinterpret_cast<cudaStream_t>(static_cast<std::uintptr_t>(handle));
}

TEST_F(Resources, AKnownStreamReusesItsBlockAtOnce) {
  Runtime& runtime = start();
  const MemoryResource resource{runtime};
  const Stream stream = runtime.make_stream();
  void* const first = resource.allocate(native(stream), 4_MiB);
  device->launch(stream.handle(), first, 4_MiB);
  resource.deallocate(native(stream), first, 4_MiB);
  EXPECT_EQ(usage().pending, 0);

  void* const second = resource.allocate_async(4_MiB, 256, native(stream));
  EXPECT_EQ(second, first);
  resource.deallocate_async(second, 4_MiB, 256, native(stream));
  EXPECT_FALSE(device->is_idle(stream.handle()));
  EXPECT_EQ(usage().requested, 0);
}

TEST_F(Resources, ANullStreamIsTheDefaultOfTheProcess) {
  EXPECT_EQ(null_streams_handle(), StreamHandle::process_default);
  EXPECT_EQ(pending_after_null_stream(start()), 0);
}

TEST_F(Resources, ABlockFreedOnAnotherStreamFollowsThatStreamsWork) {
  Runtime& runtime = start({.limit = 4_MiB});
  const MemoryResource resource{runtime};
  const Stream maker = runtime.make_stream();
  const Stream user = runtime.make_stream();
  void* const block = resource.allocate(native(maker), 4_MiB);
  device->launch(user.handle(), block, 4_MiB);
  resource.deallocate(native(user), block, 4_MiB);
  EXPECT_EQ(usage().pending, 4_MiB);
  EXPECT_EQ(busy(4_MiB, maker).data(), block);
}

TEST_F(Resources, ASmallBlockFreedOnAnotherStreamIsNotReusedAtOnce) {
  Runtime& runtime = start();
  const MemoryResource resource{runtime};
  const Stream maker = runtime.make_stream();
  const Stream user = runtime.make_stream();
  void* const block = resource.allocate(native(maker), 4_KiB);
  device->launch(user.handle(), block, 4_KiB);
  resource.deallocate(native(user), block, 4_KiB);
  EXPECT_EQ(usage().pending, 4_KiB);
  EXPECT_NE(busy(4_KiB, maker).data(), block);
}

TEST_F(Resources, EachOfManyStreamsIsKnownUntilItIsReleased) {
  Runtime& runtime = start();
  const MemoryResource resource{runtime};
  const auto is_known = [&](StreamHandle handle) {
    const std::size_t pending = usage().pending;
    void* const block = resource.allocate(as_cuda(handle), 2_MiB);
    resource.deallocate(as_cuda(handle), block, 2_MiB);
    return usage().pending <= pending && runtime.stream_for(handle).name() != "bare";
  };
  // More than the directory has buckets. The second round may get the first one's handles.
  for (int round = 0; round < 2; ++round) {
    std::vector<Stream> streams;
    while (streams.size() < 300) streams.push_back(runtime.make_stream());
    for (const Stream& stream : streams) EXPECT_TRUE(is_known(stream.handle()));
  }
  const StreamHandle handle = device->create_stream();
  {
    const Stream borrowed = runtime.borrow_stream(handle);
    EXPECT_TRUE(is_known(handle));
  }
  EXPECT_FALSE(is_known(handle));
  device->destroy_stream(handle);
}

TEST_F(Resources, AnotherThreadMayBorrowAndReleaseTheStreamMeanwhile) {
  Runtime& runtime = start();
  const MemoryResource resource{runtime};
  const StreamHandle handle = device->create_stream();
  std::atomic<bool> done{false};
  std::thread borrower{[&] {
    while (!done) runtime.borrow_stream(handle);
  }};
  for (int round = 0; round < 500; ++round) {
    resource.deallocate(as_cuda(handle), resource.allocate(as_cuda(handle), 4_KiB), 4_KiB);
  }
  done = true;
  borrower.join();
  EXPECT_EQ(usage().requested, 0);
  runtime.validate();
  device->destroy_stream(handle);
}

TEST_F(Resources, ABlockFromBeforeACaptureThatIsFreedInItStaysWithTheGraph) {
  Runtime& runtime = start();
  const MemoryResource resource{runtime};
  const Stream stream = runtime.make_stream();
  void* const block = resource.allocate(native(stream), 4_MiB);
  device->begin_capture(stream.handle());
  device->launch(stream.handle(), block, 4_MiB);
  resource.deallocate(native(stream), block, 4_MiB);
  const auto graph = device->end_capture(stream.handle());
  EXPECT_NE(busy(4_MiB, stream).data(), block);
  device->destroy_graph(graph);
}

TEST_F(Resources, AnUnknownStreamMayBeDestroyedWithItsWorkQueued) {
  Runtime& runtime = start({.limit = 4_MiB});
  const MemoryResource resource{runtime};
  const Stream known = runtime.make_stream();
  for (int round = 0; round < 3; ++round) {
    const StreamHandle handle = device->create_stream();
    void* const block = resource.allocate(as_cuda(handle), 4_MiB);
    device->launch(handle, block, 4_MiB);
    resource.deallocate(as_cuda(handle), block, 4_MiB);
    device->destroy_stream(handle);
    EXPECT_EQ(busy(4_MiB, known).data(), block);
  }
}

TEST_F(Resources, ASynchronousBlockIsForAnyStream) {
  Runtime& runtime = start({.limit = 4_MiB});
  const MemoryResource resource{runtime};
  const Stream earlier = runtime.make_stream();
  const Stream other = runtime.make_stream();
  const void* const used = busy(4_MiB, earlier).data();

  void* const block = resource.allocate_sync(4_MiB);
  EXPECT_EQ(block, used);
  device->launch(other.handle(), block, 4_MiB);
  resource.deallocate_sync(block, 4_MiB);
  EXPECT_EQ(busy(4_MiB, earlier).data(), block);
}

TEST_F(Resources, CcclsOwnReferenceReachesThePoolOfItsKind) {
  Runtime& runtime = start();
  PinnedMemoryResource pinned{runtime};
  cuda::mr::resource_ref<cuda::mr::host_accessible, cuda::mr::device_accessible> reference{pinned};
#if CCCL_VERSION >= 3001000
  void* const block = reference.allocate_sync(100, 4096);
#else
  void* const block = reference.allocate(100, 4096);
#endif
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(block) % 4096, 0);
  EXPECT_EQ(usage(MemoryKind::pinned).requested, 100);
  EXPECT_EQ(pinned, PinnedMemoryResource(runtime, "another label"));
  pinned.deallocate(block, 100, 4096);
  EXPECT_EQ(usage(MemoryKind::pinned).requested, 0);
}

TEST_F(Resources, BadRequestsAreExplained) {
  Runtime& runtime = start({.limit = 4_MiB});
  const MemoryResource resource{runtime, "edges"};
  const Stream stream = runtime.make_stream();
  EXPECT_THAT(message_of<OutOfMemory>([&] { return resource.allocate(native(stream), 8_MiB); }),
              testing::HasSubstr("edges"));
  EXPECT_THAT(message_of<InvalidInput>([&] { return resource.allocate_sync(8, 24); }), testing::HasSubstr("alignment"));

  const Diagnostics diagnostics;
  resource.deallocate(native(stream), resource.allocate(native(stream), 0), 0);
  int foreign = 0;
  resource.deallocate(native(stream), &foreign, sizeof foreign);
  ASSERT_EQ(diagnostics.messages.size(), 1);
  EXPECT_THAT(diagnostics.messages[0], testing::HasSubstr("is not in this runtime's memory"));
}

}  // namespace
}  // namespace tidemark::test

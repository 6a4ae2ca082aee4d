#include <array>
#include <set>

#include <sys/mman.h>

#include "inject/driver/contexts.hpp"
#include "inject/driver/decode.hpp"
#include "inject/driver/host_memory.hpp"
#include "inject/driver/native_caller.hpp"
#include "inject/driver/own_usage.hpp"
#include "profiler/inject/support.hpp"

namespace tidemark::test {
namespace {

using namespace inject;

/// An argument of 32 bits has rubbish above it, as it may in a register.
hooks::Word word_of(auto argument) {
  if constexpr (std::is_pointer_v<decltype(argument)>) {
    return reinterpret_cast<hooks::Word>(argument);
  } else {
    return static_cast<hooks::Word>(argument) | (sizeof argument == 4 ? 0xbad0'0000'0000 : 0);
  }
}

hooks::Words words(auto... arguments) { return {word_of(arguments)...}; }

template <class What>
What decoded(std::string_view symbol, const hooks::Words& arguments, inject::Outcome outcome = {}) {
  for (const std::span<const Api> apis : {memory_apis(), copy_apis()}) {
    const auto api = std::ranges::find(apis, symbol, &Api::symbol);
    if (api != apis.end()) return std::get<What>(api->decode(arguments, outcome));
  }
  throw std::out_of_range{std::string{symbol}};
}

TEST(Decode, EveryFunctionHasRoomForItsHook) {
  EXPECT_LE(memory_apis().size() + copy_apis().size(), max_apis);
  EXPECT_LE(context_apis().size(), max_context_apis);
}

TEST(Decode, EachParameterTakesOneArgumentWhateverItsSize) {
  CUmemoryPool pool = nullptr;
  EXPECT_EQ(decoded<PoolLookup>("cuDeviceGetMemPool", words(&pool, 3)).place, (Place{3, MemoryKind::device}));
  EXPECT_EQ(decoded<PoolChoice>("cuDeviceSetMemPool", words(3, 0x40UL)).pool, 0x40);
  EXPECT_EQ(decoded<QueuedRelease>("cuMemFreeAsync_ptsz", words(0x20UL, 0x30UL)).stream, 0x30);
  EXPECT_EQ(decoded<Copies>("cuMemcpyBatchAsync", words(0UL, 0UL, 0UL, 0UL, 0UL, 0UL, 0UL, 0UL, 0x30UL)).stream, 0x30);
}

TEST(Decode, EveryCallOnAStreamHasItsTwin) {
  std::set<std::string> symbols;
  for (const std::span<const Api> apis : {memory_apis(), copy_apis()}) {
    for (const Api& api : apis) EXPECT_TRUE(symbols.emplace(api.symbol).second) << api.symbol;
  }
  for (const std::string& symbol : symbols) {
    if (symbol.find("_pt") != std::string::npos) continue;
    const bool is_queued = symbol.find("Async") != std::string::npos;
    EXPECT_EQ(symbols.contains(symbol + "_ptsz"), is_queued) << symbol;
    EXPECT_EQ(symbols.contains(symbol + "_ptds"), !is_queued && symbol.starts_with("cuMemcpy")) << symbol;
  }
}

TEST(Decode, APitchIsPaddingAndARefusedCallHasNoResults) {
  CUdeviceptr address = 0x1000;
  std::size_t pitch = 512;
  const auto made = decoded<Allocation>("cuMemAllocPitch_v2", words(&address, &pitch, 500UL, 3UL));
  EXPECT_EQ(std::tie(made.address, made.bytes, made.padding), std::tuple(0x1000, 1500, 36));
  const auto refused = decoded<Allocation>("cuMemAllocPitch_v2", words(0UL, 0UL, 500UL, 3UL), {.succeeded = false});
  EXPECT_EQ(std::tie(refused.address, refused.bytes, refused.padding), std::tuple(0, 1500, 0));
}

TEST_F(DriverTrackerTest, AnUnknownAddressThatTheHostCannotReadIsNotPageable) {
  void* const variable = mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const int on_stack = 0;
  Caller copier = caller();
  copier.is_host_memory = is_host_memory;
  using enum CopyEnd::Side;
  tracker.record(
      Copies{{{{either, number(variable)}, {device, 1_GiB}, 10}, {{either, number(&on_stack)}, {device, 1_GiB}, 4}}},
      copier);
  munmap(variable, 4096);
  EXPECT_EQ(figure("copied_bytes_total", "pageable"), 4);
  EXPECT_EQ(figure("copied_bytes_total", "direction=\"device\""), 10);
}

TEST(Decode, ALocalityDomainIsOnItsDevice) {
  CUmemGenericAllocationHandle handle = 1;
  const CUmemAllocationProp properties{.location = {static_cast<CUmemLocationType>(6), 0x0103}};
  const auto made = decoded<HandleCreation>("cuMemCreate", words(&handle, 2_MiB, &properties));
  EXPECT_EQ(made.place, (Place{3, MemoryKind::device}));
}

TEST(Decode, CallsThatAreNewerThanTheHeadersAreFollowed) {
  const hooks::Words copy{0x2000, 0x1000, 77, 0, 0x30};
  const auto copies = decoded<Copies>("cuMemcpyWithAttributesAsync", copy);
  EXPECT_EQ(copies.list, (std::vector<Copy>{{{CopyEnd::Side::either, 0x1000}, {CopyEnd::Side::either, 0x2000}, 77}}));
  EXPECT_EQ(copies.stream, 0x30);

  const CUDA_MEMCPY3D_BATCH_OP box{.src = {.type = CU_MEMCPY_OPERAND_TYPE_POINTER},
                                   .dst = {.type = CU_MEMCPY_OPERAND_TYPE_POINTER},
                                   .extent = {2, 3, 4},
                                   .srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
  const hooks::Words boxed{number(&box), 0, 0x30};
  EXPECT_EQ(decoded<Copies>("cuMemcpy3DWithAttributesAsync", boxed).list.at(0).bytes, 24);

  CUgraphNodeParams node{.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC};
  node.alloc.bytesize = 99;
  EXPECT_EQ(decoded<GraphAllocation>("cuGraphAddNode_v3", words(0UL, 0UL, 0UL, 0UL, 0UL, &node)).bytes, 99);
}

TEST(Decode, MemoryIsPlacedWhereTheCallSays) {
  void* on_host = nullptr;
  EXPECT_EQ(decoded<Allocation>("cuMemHostAlloc", words(&on_host, 1UL, CU_MEMHOSTALLOC_WRITECOMBINED)).kind,
            MemoryKind::write_combined);

  CUmemGenericAllocationHandle handle = 9;
  CUmemAllocationProp properties{.location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = 3}};
  const hooks::Words create = words(&handle, 2_MiB, &properties);
  EXPECT_EQ(decoded<HandleCreation>("cuMemCreate", create, {.device = 1}).place, (Place{3, MemoryKind::device}));
  properties.location.type = CU_MEM_LOCATION_TYPE_HOST_NUMA;
  EXPECT_EQ(decoded<HandleCreation>("cuMemCreate", create, {.device = 1}).place, (Place{1, MemoryKind::pinned}));

  CUgraphNodeParams node{.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC};
  node.alloc = {
      .poolProps = {.location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = 2}}, .bytesize = 77, .dptr = 0x1000};
  const auto added = decoded<GraphAllocation>("cuGraphAddNode_v2", words(0UL, 0UL, 0UL, 0UL, 0UL, &node));
  EXPECT_EQ(std::tie(added.device, added.address, added.bytes), std::tuple(2, 0x1000, 77));
}

TEST(Decode, ArraysHaveTheBytesOfTheirElements) {
  EXPECT_EQ(array_bytes({100, 0, 0, CU_AD_FORMAT_HALF, 4}, 1), 800);
  EXPECT_EQ(array_bytes({4, 2, 2, CU_AD_FORMAT_UNSIGNED_INT8, 1}, 99), 16 + 2 + 1);
  EXPECT_EQ(array_bytes({4, 4, 6, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_CUBEMAP}, 2), 4 * 6 * (16 + 4));
  EXPECT_EQ(array_bytes({8, 8, 0, CU_AD_FORMAT_BC1_UNORM, 4}, 3), 32 + 8 + 8);
  EXPECT_EQ(array_bytes({8, 8, 0, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_SPARSE}, 1), 0);
}

TEST(Decode, CopiesHaveTheirEndsAndSizes) {
  using enum CopyEnd::Side;
  using List = std::vector<Copy>;
  void* const on_host = reinterpret_cast<void*>(0x10);
  EXPECT_EQ(decoded<Copies>("cuMemcpyDtoHAsync_v2_ptsz", words(on_host, 0x20UL, 5UL)).list,
            (List{{{device, 0x20}, {host, 0x10}, 5}}));
  EXPECT_EQ(decoded<Copies>("cuMemcpyHtoA_v2", words(0UL, 64UL, on_host, 5UL)).list,
            (List{{{host, 0x10}, {device}, 5}}));

  const CUDA_MEMCPY3D box{.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .srcDevice = 0x20,
                          .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                          .WidthInBytes = 2,
                          .Height = 3,
                          .Depth = 4};
  EXPECT_EQ(decoded<Copies>("cuMemcpy3D_v2", words(&box)).list, (List{{{either, 0x20}, {device}, 24}}));

  std::array<CUdeviceptr, 2> to{1, 2};
  std::array<CUdeviceptr, 2> from{3, 4};
  std::array<std::size_t, 2> sizes{5, 6};
  const hooks::Words batch = words(to.data(), from.data(), sizes.data(), 2UL);
  EXPECT_EQ(decoded<Copies>("cuMemcpyBatchAsync_v2", batch).list,
            (List{{{either, 3}, {either, 1}, 5}, {{either, 4}, {either, 2}, 6}}));
}

TEST(CallingLibrary, IsNamedAsPeopleKnowIt) {
  EXPECT_EQ(library_name("/usr/lib/libnccl.so.2.28.9"), "libnccl");
  EXPECT_EQ(library_name("/env/site-packages/torch/lib/libc10_cuda.so"), "libc10_cuda");
  EXPECT_EQ(library_name("/env/dist-packages/cupy/cuda/memory.cpython-312-x86_64-linux-gnu.so"), "cupy");
  EXPECT_EQ(library_name("/env/site-packages/fast.abi3.so"), "fast");
  EXPECT_EQ(library_name("/src/kernels.cpython-312-x86_64-linux-gnu.so"), "kernels");
  EXPECT_EQ(library_name("/env/site-packages/fast.libs/libcudart-9335f6a2.so.13.0.96"), "libcudart");
  EXPECT_EQ(library_name("/env/site-packages/torchvision.libs/libcudart.41118559.so.13"), "libcudart");
  EXPECT_EQ(library_name("/opt/train-20260101"), "train-20260101");
  EXPECT_EQ(library_name("/opt/heat.solver"), "heat.solver");
  EXPECT_EQ(native_caller(Unwind::to_library).library.text(), "inject_test");
}

TEST(OwnUsage, IsUnavailableUntilAHostsIdCanBeToldFromTheOthers) {
  using List = std::vector<ListedProcess>;
  OwnUsage usage{12};
  EXPECT_EQ(usage.in(List{{9001, 5}}, false), std::nullopt);
  EXPECT_EQ(usage.in(List{{9001, 5}, {9002, 7}}, true), std::nullopt);
  EXPECT_EQ(usage.in(List{{9002, 7}}, true), 7);
  EXPECT_EQ(usage.in(List{{9003, 5}, {9002, 8}}, true), 8);
  EXPECT_EQ(usage.in(List{{9002, 5}, {9002, 8}}, true), std::nullopt);
  EXPECT_EQ(usage.in(List{{9002, std::nullopt}}, true), std::nullopt);
  EXPECT_EQ(usage.in(List{}, true), std::nullopt);
  EXPECT_EQ(usage.in(List{{9003, 5}}, false), 0);
  EXPECT_EQ(OwnUsage{12}.in(List{{11, 5}, {12, 6}}, true), 6);
}

}  // namespace
}  // namespace tidemark::test

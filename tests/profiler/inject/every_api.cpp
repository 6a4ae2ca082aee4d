// Uses each way of allocating, through CUDA's static runtime. After each step it prints what the tracker should then
// show, and waits for a line: "STEP,LIVE,RESERVED,PINNED,WRITE_COMBINED,MANAGED", in bytes.

#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <source_location>
#include <thread>
#include <vector>

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <nvtx3/nvToolsExt.h>

// What a program that is built with a default stream for each thread calls.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" cudaError_t cudaMallocAsync_ptsz(void**, std::size_t, cudaStream_t);
extern "C" cudaError_t cudaFreeAsync_ptsz(void*, cudaStream_t);
extern "C" cudaError_t cudaMemcpy_ptds(void*, const void*, std::size_t, cudaMemcpyKind);
// NOLINTEND(readability-identifier-naming)

#define DRIVER(function) reinterpret_cast<decltype(&(function))>(entry_point(#function))

namespace {

constexpr std::size_t mib = std::size_t{1} << 20;

struct Expected {
  std::size_t live = 0;
  std::size_t beyond = 0;  ///< reserved and not live
  std::size_t pinned = 0;
  std::size_t write_combined = 0;
  std::size_t managed = 0;
};

void check(int status, std::source_location where = std::source_location::current()) {
  if (status == 0) return;
  std::fprintf(stderr, "line %u: error %d\n", where.line(), status);
  std::_Exit(1);
}

void* entry_point(const char* name) {
  void* function = nullptr;
  check(cudaGetDriverEntryPointByVersion(name, &function, 13000, cudaEnableDefault, nullptr));
  return function;
}

void step(const char* name, const Expected& now = {}) {
  std::printf("%s,%zu,%zu,%zu,%zu,%zu\n", name, now.live, now.live + now.beyond, now.pinned, now.write_combined,
              now.managed);
  std::fflush(stdout);
  std::getchar();
}

void plain_memory() {
  std::array<void*, 6> blocks{};
  std::size_t pitch = 0;
  std::vector<char> pageable(3 * mib + 1);
  check(cudaMalloc(blocks.data(), 1'000'003));
  check(cudaMallocPitch(&blocks[1], &pitch, 1001, 50));
  check(cudaMallocManaged(&blocks[2], 70'001));
  check(cudaMallocHost(&blocks[3], 5001));
  check(cudaHostAlloc(&blocks[4], 6001, cudaHostAllocMapped));
  check(cudaHostAlloc(&blocks[5], 7001, cudaHostAllocWriteCombined));
  check(cudaHostRegister(pageable.data(), pageable.size(), 0));
  step("plain", {1'000'003 + 50'050, (pitch - 1001) * 50, 5001 + 6001 + pageable.size(), 7001, 70'001});

  check(cudaMemcpy(blocks[0], pageable.data() + 1, 100'000, cudaMemcpyHostToDevice));
  check(cudaHostUnregister(pageable.data()));
  check(cudaMemcpy(blocks[0], pageable.data(), 1000, cudaMemcpyHostToDevice));
  check(cudaMemcpy_ptds(blocks[0], pageable.data(), 200, cudaMemcpyDefault));
  check(cudaMemcpyAsync(blocks[3], blocks[0], 3000, cudaMemcpyDeviceToHost, nullptr));
  check(cudaMemcpy2D(pageable.data(), 100, blocks[1], pitch, 100, 7, cudaMemcpyDeviceToHost));
  check(cudaMemcpy(blocks[1], blocks[0], 40, cudaMemcpyDeviceToDevice));
  for (std::size_t i = 0; i < blocks.size(); ++i) check(i < 3 ? cudaFree(blocks[i]) : cudaFreeHost(blocks[i]));
  step("plain freed");
}

void arrays() {
  const cudaChannelFormatDesc two_floats{32, 32, 0, 0, cudaChannelFormatKindFloat};
  cudaArray_t flat = nullptr;
  cudaArray_t solid = nullptr;
  cudaMipmappedArray_t levels = nullptr;
  check(cudaMallocArray(&flat, &two_floats, 100, 30));
  check(cudaMalloc3DArray(&solid, &two_floats, {10, 20, 30}));
  check(cudaMallocMipmappedArray(&levels, &two_floats, {64, 16, 0}, 3));
  step("arrays", {std::size_t{8} * (3000 + 6000 + 1024 + 256 + 64)});
  check(cudaFreeArray(flat));
  check(cudaFreeArray(solid));
  check(cudaFreeMipmappedArray(levels));
  step("arrays freed");
}

void virtual_memory() {
  constexpr std::size_t bytes = 4 * mib;
  const CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                       .location = {CU_MEM_LOCATION_TYPE_DEVICE}};
  CUdeviceptr range = 0;
  CUmemGenericAllocationHandle handle = 0;
  check(DRIVER(cuMemAddressReserve)(&range, 2 * bytes, 0, 0, 0));
  check(DRIVER(cuMemCreate)(&handle, bytes, &properties, 0));
  step("handle", {bytes});
  check(DRIVER(cuMemMap)(range, bytes, 0, handle, 0));
  check(DRIVER(cuMemMap)(range + bytes, bytes, 0, handle, 0));
  check(DRIVER(cuMemRelease)(handle));
  step("mapped twice and released", {bytes});
  check(DRIVER(cuMemRetainAllocationHandle)(&handle, reinterpret_cast<void*>(range)));
  check(DRIVER(cuMemUnmap)(range, 2 * bytes));
  step("retained and unmapped", {bytes});
  check(DRIVER(cuMemRelease)(handle));
  check(DRIVER(cuMemAddressFree)(range, 2 * bytes));
  step("handle freed");
}

std::size_t reserved_by(cudaMemPool_t pool) {
  std::size_t bytes = 0;
  check(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReservedMemCurrent, &bytes));
  return bytes;
}

void pools() {
  const cudaMemPoolProps properties{.allocType = cudaMemAllocationTypePinned, .location = {cudaMemLocationTypeDevice}};
  cudaMemPool_t standard = nullptr;
  cudaMemPool_t own = nullptr;
  std::array<void*, 3> blocks{};
  check(cudaMallocAsync(blocks.data(), 1001, nullptr));
  check(cudaMallocAsync_ptsz(&blocks[1], 2001, nullptr));
  check(cudaMemPoolCreate(&own, &properties));
  check(cudaMallocFromPoolAsync(&blocks[2], 40 * mib, own, nullptr));
  check(cudaDeviceGetDefaultMemPool(&standard, 0));
  const std::size_t live = 3002 + 40 * mib;
  step("pools", {live, reserved_by(standard) + reserved_by(own) - live});

  check(cudaFreeAsync(blocks[0], nullptr));
  check(cudaFreeAsync_ptsz(blocks[1], nullptr));
  check(cudaFree(blocks[2]));
  step("pools freed", {0, reserved_by(standard) + reserved_by(own)});
  check(cudaDeviceSynchronize());
  check(cudaMemPoolDestroy(own));
  check(cudaMemPoolTrimTo(standard, 0));
  step("pools trimmed");
}

Expected held_for_graphs() {
  std::size_t used = 0;
  std::size_t reserved = 0;
  check(cudaDeviceGetGraphMemAttribute(0, cudaGraphMemAttrUsedMemCurrent, &used));
  check(cudaDeviceGetGraphMemAttribute(0, cudaGraphMemAttrReservedMemCurrent, &reserved));
  check(reserved >= 70 * mib ? 0 : -1);
  return {used, reserved - used};
}

void graphs() {
  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t runnable = nullptr;
  void* captured = nullptr;
  check(cudaStreamCreate(&stream));
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  check(cudaMallocAsync(&captured, 50 * mib, stream));
  step("capturing");  // reading the metrics must not break the capture
  check(cudaStreamEndCapture(stream, &graph));

  cudaGraphNode_t node = nullptr;
  cudaMemAllocNodeParams added{
      .poolProps = {.allocType = cudaMemAllocationTypePinned, .location = {cudaMemLocationTypeDevice}},
      .bytesize = 20 * mib};
  check(cudaGraphAddMemAllocNode(&node, graph, nullptr, 0, &added));
  check(cudaGraphInstantiate(&runnable, graph, 0));
  check(cudaGraphLaunch(runnable, stream));
  check(cudaStreamSynchronize(stream));
  step("graph launched", held_for_graphs());

  check(cudaFree(captured));
  check(cudaFree(added.dptr));
  check(cudaGraphExecDestroy(runnable));
  check(cudaGraphDestroy(graph));
  check(cudaDeviceGraphMemTrim(0));
  step("graph trimmed");
}

void contexts() {
  CUcontext context = nullptr;
  void* block = nullptr;
  check(cudaMalloc(&block, 3001));
  check(DRIVER(cuCtxCreate)(&context, nullptr, 0, 0));
  check(cudaMalloc(&block, 4001));
  check(cudaMallocHost(&block, 5001));
  step("second context", {7002, 0, 5001});
  check(DRIVER(cuCtxDestroy)(context));
  step("context destroyed", {3001});
  check(cudaSetDevice(0));
  check(cudaDeviceReset());
  step("reset");
}

void faults() {
  void* block = nullptr;
  check(cudaMalloc(&block, mib << 20) == cudaErrorMemoryAllocation ? 0 : -1);
  check(cudaMalloc(&block, 5 * mib));
  nvtxRangePushA("history");
  for (int i = 0; i < 30; ++i) {
    check(cudaMalloc(&block, 2 * mib));
    std::this_thread::sleep_for(std::chrono::milliseconds{100});  // so that a busy driver's stall is brief beside it
  }
  nvtxRangePop();
}

}  // namespace

int main() {
  check(cudaSetDevice(0));
  step("start");
  for (const auto part : {plain_memory, arrays, virtual_memory, pools, graphs, contexts, faults}) part();
}

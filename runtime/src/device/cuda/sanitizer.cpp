#include "device/cuda/sanitizer.hpp"

#include <bit>

#include <nvtx3/nvToolsExtMem.h>

namespace tidemark::cuda::sanitizer {
namespace {

/// Made on first use, as the tool wants CUDA to have started by then.
nvtxDomainHandle_t domain() {
  static auto* const handle = nvtxDomainCreateA("tidemark");
  return handle;
}

}  // namespace

DivisionHandle register_heap(const void* start, std::size_t bytes) noexcept {
  const nvtxMemVirtualRangeDesc_t range{.size = bytes, .ptr = start};
  const nvtxMemHeapDesc_t heap{.extCompatID = NVTX_EXT_COMPATID_MEM,
                               .structSize = sizeof heap,
                               .usage = NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR,
                               .type = NVTX_MEM_TYPE_VIRTUAL_ADDRESS,
                               .typeSpecificDescSize = sizeof range,
                               .typeSpecificDesc = &range};
  return std::bit_cast<DivisionHandle>(nvtxMemHeapRegister(domain(), &heap));
}

void register_region(DivisionHandle heap, const void* start, std::size_t bytes) noexcept {
  const nvtxMemVirtualRangeDesc_t range{.size = bytes, .ptr = start};
  const nvtxMemRegionsRegisterBatch_t batch{.extCompatID = NVTX_EXT_COMPATID_MEM,
                                            .structSize = sizeof batch,
                                            .regionType = NVTX_MEM_TYPE_VIRTUAL_ADDRESS,
                                            .heap = std::bit_cast<nvtxMemHeapHandle_t>(heap),
                                            .regionCount = 1,
                                            .regionDescElementSize = sizeof range,
                                            .regionDescElements = &range};
  nvtxMemRegionsRegister(domain(), &batch);
}

void unregister_region(const void* start) noexcept {
  const nvtxMemRegionRef_t region{.pointer = start};
  const nvtxMemRegionsUnregisterBatch_t batch{.extCompatID = NVTX_EXT_COMPATID_MEM,
                                              .structSize = sizeof batch,
                                              .refType = NVTX_MEM_REGION_REF_TYPE_POINTER,
                                              .refCount = 1,
                                              .refElementSize = sizeof region,
                                              .refElements = &region};
  nvtxMemRegionsUnregister(domain(), &batch);
}

}  // namespace tidemark::cuda::sanitizer

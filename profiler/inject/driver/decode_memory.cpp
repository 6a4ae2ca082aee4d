#include <array>

#include "inject/driver/decode.hpp"

namespace tidemark::inject {
namespace {

/// What the call has written there.
std::uint64_t result(const auto* place, Outcome outcome) { return outcome.succeeded ? number(*place) : 0; }

Place place_of(const CUmemLocation& location, CUmemAllocationType type, Outcome outcome) {
  // CU_MEM_LOCATION_TYPE_DEVICE_LOCALITY_DOMAIN, a part of a device. The first byte of its id is the device's.
  constexpr int locality_domain = 6;
  const bool in_domain = static_cast<int>(location.type) == locality_domain;
  const bool on_device = in_domain || location.type == CU_MEM_LOCATION_TYPE_DEVICE;
  const int device = on_device ? (in_domain ? location.id & 0xff : location.id) : outcome.device;
  if (type == CU_MEM_ALLOCATION_TYPE_MANAGED) return {device, MemoryKind::managed};
  return {device, on_device ? MemoryKind::device : MemoryKind::pinned};
}

// Plain memory.

Allocation plain(const cuMemAlloc_v2_params& call, Outcome outcome) {
  return {MemoryKind::device, result(call.dptr, outcome), call.bytesize};
}

Allocation pitched(const cuMemAllocPitch_v2_params& call, Outcome outcome) {
  const std::size_t pitch = outcome.succeeded ? *call.pPitch : call.WidthInBytes;
  return {MemoryKind::device, result(call.dptr, outcome), call.WidthInBytes * call.Height,
          (pitch - call.WidthInBytes) * call.Height};
}

Allocation managed(const cuMemAllocManaged_params& call, Outcome outcome) {
  return {MemoryKind::managed, result(call.dptr, outcome), call.bytesize};
}

Allocation pinned(const cuMemAllocHost_v2_params& call, Outcome outcome) {
  return {MemoryKind::pinned, result(call.pp, outcome), call.bytesize};
}

Allocation pinned_with_flags(const cuMemHostAlloc_params& call, Outcome outcome) {
  const bool combined = (call.Flags & CU_MEMHOSTALLOC_WRITECOMBINED) != 0;
  return {combined ? MemoryKind::write_combined : MemoryKind::pinned, result(call.pp, outcome), call.bytesize};
}

constexpr auto registered = [](const auto& call, Outcome) {
  return Allocation{MemoryKind::pinned, number(call.p), call.bytesize};
};
constexpr auto freed = [](const auto& call, Outcome) { return Release{call.dptr}; };
constexpr auto freed_on_host = [](const auto& call, Outcome) { return Release{number(call.p)}; };

// Arrays.

ArrayCreation flat_array(const cuArrayCreate_v2_params& call, Outcome outcome) {
  const CUDA_ARRAY_DESCRIPTOR& array = *call.pAllocateArray;
  return {result(call.pHandle, outcome),
          array_bytes({array.Width, array.Height, 0, array.Format, array.NumChannels}, 1)};
}

ArrayCreation solid_array(const cuArray3DCreate_v2_params& call, Outcome outcome) {
  return {result(call.pHandle, outcome), array_bytes(*call.pAllocateArray, 1)};
}

ArrayCreation mipmap(const cuMipmappedArrayCreate_params& call, Outcome outcome) {
  return {result(call.pHandle, outcome), array_bytes(*call.pMipmappedArrayDesc, call.numMipmapLevels)};
}

constexpr auto array_destroyed = [](const auto& call, Outcome) { return ArrayDestruction{number(call.hArray)}; };
constexpr auto mipmap_destroyed = [](const auto& call, Outcome) {
  return ArrayDestruction{number(call.hMipmappedArray)};
};

// Virtual memory.

HandleCreation created(const cuMemCreate_params& call, Outcome outcome) {
  return {result(call.handle, outcome), call.size, place_of(call.prop->location, call.prop->type, outcome)};
}

HandleRetention retained(const cuMemRetainAllocationHandle_params& call, Outcome outcome) {
  return {result(call.handle, outcome), number(call.addr)};
}

constexpr auto released = [](const auto& call, Outcome) { return HandleRelease{call.handle}; };
constexpr auto mapped = [](const auto& call, Outcome) { return Mapping{call.ptr, call.size, call.handle}; };
constexpr auto unmapped = [](const auto& call, Outcome) { return Unmapping{call.ptr, call.size}; };

// Pools.

constexpr auto from_current_pool = [](const auto& call, Outcome outcome) {
  return PoolAllocation{result(call.dptr, outcome), call.bytesize, 0, number(call.hStream)};
};
constexpr auto from_pool = [](const auto& call, Outcome outcome) {
  return PoolAllocation{result(call.dptr, outcome), call.bytesize, number(call.pool), number(call.hStream)};
};
constexpr auto freed_on_stream = [](const auto& call, Outcome) {
  return QueuedRelease{call.dptr, number(call.hStream)};
};

PoolCreation pool_created(const cuMemPoolCreate_params& call, Outcome outcome) {
  return {result(call.pool, outcome), place_of(call.poolProps->location, call.poolProps->allocType, outcome)};
}

PoolLookup default_of_device(const cuDeviceGetDefaultMemPool_params& call, Outcome outcome) {
  return {result(call.pool_out, outcome), {call.dev, MemoryKind::device}};
}

PoolLookup current_of_device(const cuDeviceGetMemPool_params& call, Outcome outcome) {
  return {result(call.pool, outcome), {call.dev, MemoryKind::device}};
}

PoolLookup default_of_location(const cuMemGetDefaultMemPool_params& call, Outcome outcome) {
  return {result(call.pool_out, outcome), place_of(*call.location, call.type, outcome)};
}

PoolLookup current_of_location(const cuMemGetMemPool_params& call, Outcome outcome) {
  return {result(call.pool, outcome), place_of(*call.location, call.type, outcome)};
}

constexpr auto pool_chosen = [](const auto& call, Outcome) { return PoolChoice{number(call.pool)}; };
constexpr auto pool_destroyed = [](const auto& call, Outcome) { return PoolDestruction{number(call.pool)}; };

// Graphs.

GraphAllocation node_that_allocates(const auto& node) { return {node.poolProps.location.id, node.dptr, node.bytesize}; }

constexpr auto allocating_node = [](const auto& call, Outcome) { return node_that_allocates(*call.nodeParams); };
constexpr auto any_node = [](const auto& call, Outcome) -> DriverCall {
  if (call.nodeParams->type != CU_GRAPH_NODE_TYPE_MEM_ALLOC) return {};
  return node_that_allocates(call.nodeParams->alloc);
};

// The functions from before CUDA 3.2, whose sizes have 32 bits, are left out.
constexpr std::array apis_for_memory{
    TIDEMARK_DRIVER_API(cuMemAlloc_v2, plain),
    TIDEMARK_DRIVER_API(cuMemAllocPitch_v2, pitched),
    TIDEMARK_DRIVER_API(cuMemAllocManaged, managed),
    TIDEMARK_DRIVER_API(cuMemFree_v2, freed),
    TIDEMARK_DRIVER_API(cuMemAllocHost_v2, pinned),
    TIDEMARK_DRIVER_API(cuMemHostAlloc, pinned_with_flags),
    TIDEMARK_DRIVER_API(cuMemFreeHost, freed_on_host),
    TIDEMARK_DRIVER_API(cuMemHostRegister, registered),
    TIDEMARK_DRIVER_API(cuMemHostRegister_v2, registered),
    TIDEMARK_DRIVER_API(cuMemHostUnregister, freed_on_host),

    TIDEMARK_DRIVER_API(cuArrayCreate_v2, flat_array),
    TIDEMARK_DRIVER_API(cuArray3DCreate_v2, solid_array),
    TIDEMARK_DRIVER_API(cuArrayDestroy, array_destroyed),
    TIDEMARK_DRIVER_API(cuMipmappedArrayCreate, mipmap),
    TIDEMARK_DRIVER_API(cuMipmappedArrayDestroy, mipmap_destroyed),

    TIDEMARK_DRIVER_API(cuMemCreate, created),
    TIDEMARK_DRIVER_API(cuMemRetainAllocationHandle, retained),
    TIDEMARK_DRIVER_API(cuMemRelease, released),
    TIDEMARK_DRIVER_API(cuMemMap, mapped),
    TIDEMARK_DRIVER_API(cuMemUnmap, unmapped),

    TIDEMARK_DRIVER_API(cuMemAllocAsync, from_current_pool),
    TIDEMARK_DRIVER_API(cuMemAllocAsync_ptsz, from_current_pool),
    TIDEMARK_DRIVER_API(cuMemAllocFromPoolAsync, from_pool),
    TIDEMARK_DRIVER_API(cuMemAllocFromPoolAsync_ptsz, from_pool),
    TIDEMARK_DRIVER_API(cuMemFreeAsync, freed_on_stream),
    TIDEMARK_DRIVER_API(cuMemFreeAsync_ptsz, freed_on_stream),
    TIDEMARK_DRIVER_API(cuMemPoolCreate, pool_created),
    TIDEMARK_DRIVER_API(cuMemPoolDestroy, pool_destroyed),
    TIDEMARK_DRIVER_API(cuDeviceGetDefaultMemPool, default_of_device),
    TIDEMARK_DRIVER_API(cuDeviceGetMemPool, current_of_device),
    TIDEMARK_DRIVER_API(cuDeviceSetMemPool, pool_chosen),
    TIDEMARK_DRIVER_API(cuMemGetDefaultMemPool, default_of_location),
    TIDEMARK_DRIVER_API(cuMemGetMemPool, current_of_location),
    TIDEMARK_DRIVER_API(cuMemSetMemPool, pool_chosen),

    TIDEMARK_DRIVER_API(cuGraphAddMemAllocNode, allocating_node),
    TIDEMARK_DRIVER_API(cuGraphAddNode, any_node),
    TIDEMARK_DRIVER_API(cuGraphAddNode_v2, any_node),
    api_of<cuGraphAddNode_v2_params, any_node>("cuGraphAddNode_v3"),
};

}  // namespace

std::span<const Api> memory_apis() noexcept { return apis_for_memory; }

}  // namespace tidemark::inject

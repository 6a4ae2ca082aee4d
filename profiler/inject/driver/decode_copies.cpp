#include <array>

#include "inject/driver/decode.hpp"

namespace tidemark::inject {
namespace {

using enum CopyEnd::Side;

// The structs name each end for what it is, so one reading serves all the copies of a run of bytes.

CopyEnd source_of(const auto& call) {
  if constexpr (requires { call.srcHost; }) return {host, number(call.srcHost)};
  if constexpr (requires { call.srcDevice; }) return {device, call.srcDevice};
  if constexpr (requires { call.src; }) return {either, call.src};
  return {device};
}

CopyEnd target_of(const auto& call) {
  if constexpr (requires { call.dstHost; }) return {host, number(call.dstHost)};
  if constexpr (requires { call.dstDevice; }) return {device, call.dstDevice};
  if constexpr (requires { call.dst; }) return {either, call.dst};
  return {device};
}

Handle stream_of(const auto& call) {
  if constexpr (requires { call.hStream; }) return number(call.hStream);
  return 0;
}

constexpr auto linear = [](const auto& call, Outcome) {
  return Copies{{{source_of(call), target_of(call), call.ByteCount}}, stream_of(call)};
};

CopyEnd typed_end(CUmemorytype type, const void* on_host, CUdeviceptr on_device) {
  if (type == CU_MEMORYTYPE_HOST) return {host, number(on_host)};
  if (type == CU_MEMORYTYPE_ARRAY) return {device};
  return {type == CU_MEMORYTYPE_UNIFIED ? either : device, on_device};
}

constexpr auto boxed = [](const auto& call, Outcome) {
  const auto& box = *call.pCopy;
  std::size_t bytes = box.WidthInBytes * box.Height;
  if constexpr (requires { box.Depth; }) bytes *= box.Depth;
  return Copies{{{typed_end(box.srcMemoryType, box.srcHost, box.srcDevice),
                  typed_end(box.dstMemoryType, box.dstHost, box.dstDevice), bytes}},
                stream_of(call)};
};

constexpr auto linear_batch = [](const auto& call, Outcome outcome) {
  Copies copies{.stream = stream_of(call)};
  for (std::size_t i = 0; outcome.succeeded && i < call.count; ++i) {
    copies.list.push_back({{either, call.srcs[i]}, {either, call.dsts[i]}, call.sizes[i]});
  }
  return copies;
};

CopyEnd operand_end(const CUmemcpy3DOperand& operand) {
  return operand.type == CU_MEMCPY_OPERAND_TYPE_POINTER ? CopyEnd{either, operand.op.ptr.ptr} : CopyEnd{device};
}

/// With an array at either end, the extent is in its elements, whose size only the driver knows. They count as bytes.
Copy copy_of(const CUDA_MEMCPY3D_BATCH_OP& box) {
  return {operand_end(box.src), operand_end(box.dst), box.extent.width * box.extent.height * box.extent.depth};
}

constexpr auto boxed_batch = [](const auto& call, Outcome) {
  Copies copies{.stream = stream_of(call)};
  for (const CUDA_MEMCPY3D_BATCH_OP& box : std::span{call.opList, call.numOps}) copies.list.push_back(copy_of(box));
  return copies;
};

/// The parameters of cuMemcpyWithAttributesAsync, from CUDA 13.2.
struct AttributedCopy {
  CUdeviceptr to;
  CUdeviceptr from;
  std::size_t bytes;
  const void* attributes;
  CUstream stream;
};

Copies attributed(const AttributedCopy& call, Outcome /*outcome*/) {
  return {{{{either, call.from}, {either, call.to}, call.bytes}}, number(call.stream)};
}

/// Those of cuMemcpy3DWithAttributesAsync.
struct AttributedBox {
  const CUDA_MEMCPY3D_BATCH_OP* box;
  unsigned long long flags;
  CUstream stream;
};

Copies attributed_box(const AttributedBox& call, Outcome /*outcome*/) {
  return {{copy_of(*call.box)}, number(call.stream)};
}

// Each has a twin for programs in which every thread has a default stream of its own.
constexpr std::array apis_for_copies{
    TIDEMARK_DRIVER_API(cuMemcpy, linear),
    TIDEMARK_DRIVER_API(cuMemcpy_ptds, linear),
    TIDEMARK_DRIVER_API(cuMemcpyPeer, linear),
    TIDEMARK_DRIVER_API(cuMemcpyPeer_ptds, linear),
    TIDEMARK_DRIVER_API(cuMemcpyHtoD_v2, linear),
    TIDEMARK_DRIVER_API(cuMemcpyHtoD_v2_ptds, linear),
    TIDEMARK_DRIVER_API(cuMemcpyDtoH_v2, linear),
    TIDEMARK_DRIVER_API(cuMemcpyDtoH_v2_ptds, linear),
    TIDEMARK_DRIVER_API(cuMemcpyDtoD_v2, linear),
    TIDEMARK_DRIVER_API(cuMemcpyDtoD_v2_ptds, linear),
    TIDEMARK_DRIVER_API(cuMemcpyHtoA_v2, linear),
    TIDEMARK_DRIVER_API(cuMemcpyHtoA_v2_ptds, linear),
    TIDEMARK_DRIVER_API(cuMemcpyAtoH_v2, linear),
    TIDEMARK_DRIVER_API(cuMemcpyAtoH_v2_ptds, linear),
    TIDEMARK_DRIVER_API(cuMemcpyDtoA_v2, linear),
    TIDEMARK_DRIVER_API(cuMemcpyDtoA_v2_ptds, linear),
    TIDEMARK_DRIVER_API(cuMemcpyAtoD_v2, linear),
    TIDEMARK_DRIVER_API(cuMemcpyAtoD_v2_ptds, linear),
    TIDEMARK_DRIVER_API(cuMemcpyAtoA_v2, linear),
    TIDEMARK_DRIVER_API(cuMemcpyAtoA_v2_ptds, linear),
    TIDEMARK_DRIVER_API(cuMemcpyAsync, linear),
    TIDEMARK_DRIVER_API(cuMemcpyAsync_ptsz, linear),
    TIDEMARK_DRIVER_API(cuMemcpyPeerAsync, linear),
    TIDEMARK_DRIVER_API(cuMemcpyPeerAsync_ptsz, linear),
    TIDEMARK_DRIVER_API(cuMemcpyHtoDAsync_v2, linear),
    TIDEMARK_DRIVER_API(cuMemcpyHtoDAsync_v2_ptsz, linear),
    TIDEMARK_DRIVER_API(cuMemcpyDtoHAsync_v2, linear),
    TIDEMARK_DRIVER_API(cuMemcpyDtoHAsync_v2_ptsz, linear),
    TIDEMARK_DRIVER_API(cuMemcpyDtoDAsync_v2, linear),
    TIDEMARK_DRIVER_API(cuMemcpyDtoDAsync_v2_ptsz, linear),
    TIDEMARK_DRIVER_API(cuMemcpyHtoAAsync_v2, linear),
    TIDEMARK_DRIVER_API(cuMemcpyHtoAAsync_v2_ptsz, linear),
    TIDEMARK_DRIVER_API(cuMemcpyAtoHAsync_v2, linear),
    TIDEMARK_DRIVER_API(cuMemcpyAtoHAsync_v2_ptsz, linear),
    TIDEMARK_DRIVER_API(cuMemcpy2D_v2, boxed),
    TIDEMARK_DRIVER_API(cuMemcpy2D_v2_ptds, boxed),
    TIDEMARK_DRIVER_API(cuMemcpy2DUnaligned_v2, boxed),
    TIDEMARK_DRIVER_API(cuMemcpy2DUnaligned_v2_ptds, boxed),
    TIDEMARK_DRIVER_API(cuMemcpy3D_v2, boxed),
    TIDEMARK_DRIVER_API(cuMemcpy3D_v2_ptds, boxed),
    TIDEMARK_DRIVER_API(cuMemcpy3DPeer, boxed),
    TIDEMARK_DRIVER_API(cuMemcpy3DPeer_ptds, boxed),
    TIDEMARK_DRIVER_API(cuMemcpy2DAsync_v2, boxed),
    TIDEMARK_DRIVER_API(cuMemcpy2DAsync_v2_ptsz, boxed),
    TIDEMARK_DRIVER_API(cuMemcpy3DAsync_v2, boxed),
    TIDEMARK_DRIVER_API(cuMemcpy3DAsync_v2_ptsz, boxed),
    TIDEMARK_DRIVER_API(cuMemcpy3DPeerAsync, boxed),
    TIDEMARK_DRIVER_API(cuMemcpy3DPeerAsync_ptsz, boxed),
    TIDEMARK_DRIVER_API(cuMemcpyBatchAsync, linear_batch),
    TIDEMARK_DRIVER_API(cuMemcpyBatchAsync_ptsz, linear_batch),
    TIDEMARK_DRIVER_API(cuMemcpyBatchAsync_v2, linear_batch),
    TIDEMARK_DRIVER_API(cuMemcpyBatchAsync_v2_ptsz, linear_batch),
    TIDEMARK_DRIVER_API(cuMemcpy3DBatchAsync, boxed_batch),
    TIDEMARK_DRIVER_API(cuMemcpy3DBatchAsync_ptsz, boxed_batch),
    TIDEMARK_DRIVER_API(cuMemcpy3DBatchAsync_v2, boxed_batch),
    TIDEMARK_DRIVER_API(cuMemcpy3DBatchAsync_v2_ptsz, boxed_batch),
    api_of<AttributedCopy, attributed>("cuMemcpyWithAttributesAsync"),
    api_of<AttributedCopy, attributed>("cuMemcpyWithAttributesAsync_ptsz"),
    api_of<AttributedBox, attributed_box>("cuMemcpy3DWithAttributesAsync"),
    api_of<AttributedBox, attributed_box>("cuMemcpy3DWithAttributesAsync_ptsz"),
};

}  // namespace

std::span<const Api> copy_apis() noexcept { return apis_for_copies; }

}  // namespace tidemark::inject

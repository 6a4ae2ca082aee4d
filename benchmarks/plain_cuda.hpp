#pragma once

#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>

#include <cuda_runtime_api.h>

// The CUDA runtime with owners and exceptions, for what Tidemark is measured against.
namespace tidemark::bench {

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error{std::string{"CUDA: "} + cudaGetErrorString(status)};
}

using CudaStream = std::unique_ptr<CUstream_st, cudaError_t (*)(cudaStream_t)>;
using CudaEvent = std::unique_ptr<CUevent_st, cudaError_t (*)(cudaEvent_t)>;
using CudaMemory = std::unique_ptr<void, cudaError_t (*)(void*)>;

/// Non-blocking, like those that Tidemark makes.
inline CudaStream make_cuda_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return {stream, cudaStreamDestroy};
}

inline CudaEvent make_cuda_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreate(&event));
  return {event, cudaEventDestroy};
}

inline CudaMemory make_device_memory(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes));
  return {memory, cudaFree};
}

inline CudaMemory make_pinned_memory(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaMallocHost(&memory, bytes));
  return {memory, cudaFreeHost};
}

}  // namespace tidemark::bench

#pragma once

#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include <cuda_runtime_api.h>

#include "contender.hpp"

namespace tidemark::bench {

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error{std::string{"CUDA: "} + cudaGetErrorString(status)};
}

/// What the peers share: the first GPU, and non-blocking streams like those that Tidemark makes.
class CudaContender : public Contender {
 public:
  std::string device() override {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, gpu));
    return std::string{"cuda:0, "} + properties.name;
  }

 protected:
  static constexpr int gpu = 0;

  explicit CudaContender(std::size_t streams) {
    check(cudaSetDevice(gpu));
    while (streams_.size() < streams) {
      cudaStream_t stream = nullptr;
      check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
      streams_.emplace_back(stream, cudaStreamDestroy);
    }
  }

  cudaStream_t handle(std::size_t stream) const noexcept { return streams_[stream].get(); }

 private:
  std::vector<std::unique_ptr<CUstream_st, cudaError_t (*)(cudaStream_t)>> streams_;
};

}  // namespace tidemark::bench

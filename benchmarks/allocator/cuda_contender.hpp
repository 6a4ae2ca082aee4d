#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include <cuda_runtime_api.h>

#include "contender.hpp"
#include "plain_cuda.hpp"

namespace tidemark::bench {

/// What the peers share: the first GPU, and non-blocking streams like those that Tidemark makes.
class CudaContender : public Contender {
 public:
  void* native_stream(std::size_t stream) override { return handle(stream); }
  std::string device() override {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, gpu));
    return std::string{"cuda:0, "} + properties.name;
  }

 protected:
  static constexpr int gpu = 0;

  explicit CudaContender(std::size_t streams) {
    check(cudaSetDevice(gpu));
    while (streams_.size() < streams) streams_.push_back(make_cuda_stream());
  }

  cudaStream_t handle(std::size_t stream) const noexcept { return streams_[stream].get(); }

 private:
  std::vector<CudaStream> streams_;
};

}  // namespace tidemark::bench

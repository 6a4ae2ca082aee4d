#include <cstdint>

#include "cuda_contender.hpp"

namespace tidemark::bench {
namespace {

/// cudaMallocAsync at its fastest: from the default pool, which is told never to give memory back.
class CudaAsyncContender final : public CudaContender {
 public:
  explicit CudaAsyncContender(std::size_t streams) : CudaContender{streams} {
    check(cudaDeviceGetDefaultMemPool(&pool_, gpu));
    // The pool outlives a contender. It gives up only what it knows to be idle, hence the wait.
    check(cudaDeviceSynchronize());
    check(cudaMemPoolTrimTo(pool_, 0));
    set(cudaMemPoolAttrReservedMemHigh, 0);
    set(cudaMemPoolAttrReleaseThreshold, UINT64_MAX);
  }

  void* allocate(std::size_t bytes, std::size_t stream) override {
    void* block = nullptr;
    if (bytes != 0) check(cudaMallocAsync(&block, bytes, handle(stream)));
    return block;
  }
  void free(void* block, std::size_t /*bytes*/, std::size_t stream) override {
    if (block != nullptr) check(cudaFreeAsync(block, handle(stream)));
  }

  std::optional<std::size_t> peak_reserved() override {
    std::uint64_t bytes = 0;
    check(cudaMemPoolGetAttribute(pool_, cudaMemPoolAttrReservedMemHigh, &bytes));
    return bytes;
  }

 private:
  void set(cudaMemPoolAttr attribute, std::uint64_t value) { check(cudaMemPoolSetAttribute(pool_, attribute, &value)); }

  cudaMemPool_t pool_ = nullptr;
};

}  // namespace

std::unique_ptr<Contender> make_cuda_async(const Setup& setup) {
  return std::make_unique<CudaAsyncContender>(setup.streams);
}

}  // namespace tidemark::bench

// As much of a CUDA 12.8 driver as it takes to be turned down.

#include <cuda.h>

// NOLINTNEXTLINE(readability-identifier-naming,readability-inconsistent-declaration-parameter-name): NVIDIA's names
[[gnu::visibility("default")]] CUresult cuDriverGetVersion(int* version) {
  *version = 12080;
  return CUDA_SUCCESS;
}

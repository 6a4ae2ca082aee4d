// A native program for the ledger to watch, on the fake driver.

#include <vector>

#include <cuda.h>
#include <dlfcn.h>

#define DRIVER(function) reinterpret_cast<decltype(&(function))>(dlsym(driver, #function))

namespace {

void* driver = nullptr;

}  // namespace

// NOLINTBEGIN(misc-use-internal-linkage): the tests know these functions by their names
// It stands in for a library of headers, whose frames are no call site.
namespace thrust {

[[gnu::noinline]] CUdeviceptr allocate(std::size_t bytes) {
  CUdeviceptr address = 0;
  DRIVER(cuMemAlloc_v2)(&address, bytes);
  return address;
}

void release(CUdeviceptr address) { DRIVER(cuMemFree_v2)(address); }

[[gnu::noinline]] void upload(CUdeviceptr to, const std::vector<char>& from) {
  DRIVER(cuMemcpyHtoD_v2)(to, from.data(), from.size());
}

}  // namespace thrust

[[gnu::noinline]] void step(CUdeviceptr buffer, const std::vector<char>& batch) {
  thrust::allocate(8 << 20);
  thrust::upload(buffer, batch);
  thrust::release(thrust::allocate(1 << 20));
}

// NOLINTEND(misc-use-internal-linkage)

/// Takes the fake driver's path.
int main(int /*count*/, char** arguments) {
  driver = dlopen(arguments[1], RTLD_NOW);
  DRIVER(cuInit)(0);
  const std::vector<char> batch(16 << 20);
  const CUdeviceptr buffer = thrust::allocate(300 << 20);
  for (int i = 0; i < 40; ++i) step(buffer, batch);
}

// A native program for the ledger to watch. It plays the driver's part in starting the injection library.

#include <utility>
#include <vector>

#include <cupti.h>
#include <dlfcn.h>

namespace {

bool (*call_driver)(CUpti_CallbackId id, const void* parameters, CUresult result) = nullptr;
CUdeviceptr next_address = CUdeviceptr{1} << 40;

}  // namespace

// NOLINTBEGIN(misc-use-internal-linkage): the tests know these functions by their names
// It stands in for a library of headers, whose frames are no call site.
namespace thrust {

[[gnu::noinline]] CUdeviceptr allocate(std::size_t bytes) {
  CUdeviceptr address = std::exchange(next_address, next_address + bytes);
  const cuMemAlloc_v2_params call{&address, bytes};
  call_driver(CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2, &call, CUDA_SUCCESS);
  return address;
}

void release(CUdeviceptr address) {
  const cuMemFree_v2_params call{address};
  call_driver(CUPTI_DRIVER_TRACE_CBID_cuMemFree_v2, &call, CUDA_SUCCESS);
}

[[gnu::noinline]] bool upload(CUdeviceptr to, const std::vector<char>& from) {
  const cuMemcpyHtoD_v2_params call{to, from.data(), from.size()};
  return call_driver(CUPTI_DRIVER_TRACE_CBID_cuMemcpyHtoD_v2, &call, CUDA_SUCCESS);
}

}  // namespace thrust

[[gnu::noinline]] void step(CUdeviceptr buffer, const std::vector<char>& batch) {
  thrust::allocate(8 << 20);
  thrust::upload(buffer, batch);
  thrust::release(thrust::allocate(1 << 20));
}

// NOLINTEND(misc-use-internal-linkage)

/// Takes the stand-in for CUPTI and the injection library.
int main(int /*count*/, char** arguments) {
  call_driver = reinterpret_cast<decltype(call_driver)>(dlsym(dlopen(arguments[1], RTLD_NOW), "fake_driver_call"));
  reinterpret_cast<int (*)()>(dlsym(dlopen(arguments[2], RTLD_NOW), "InitializeInjection"))();
  const std::vector<char> batch(16 << 20);
  const CUdeviceptr buffer = thrust::allocate(300 << 20);
  for (int i = 0; i < 40; ++i) step(buffer, batch);
}

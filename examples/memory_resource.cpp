// Tidemark behind cuda::mr, for code that knows only CCCL's concepts.

#include <algorithm>
#include <cstddef>
#include <exception>
#include <iostream>

#include <tidemark/cccl.hpp>

using namespace tidemark::literals;

#if CCCL_VERSION >= 3001000
static_assert(cuda::mr::resource_with<tidemark::MemoryResource, cuda::mr::device_accessible>);
static_assert(cuda::mr::synchronous_resource_with<tidemark::PinnedMemoryResource, cuda::mr::host_accessible>);
#else
static_assert(cuda::mr::async_resource_with<tidemark::MemoryResource, cuda::mr::device_accessible>);
static_assert(cuda::mr::resource_with<tidemark::PinnedMemoryResource, cuda::mr::host_accessible>);
#endif
static_assert(!cuda::has_property<tidemark::MemoryResource, cuda::mr::host_accessible>);

namespace {

bool run() {
  tidemark::Runtime runtime;
  const tidemark::Stream stream = runtime.make_stream("compute");
  const tidemark::MemoryResource device{runtime, "scratch"};
  const tidemark::PinnedMemoryResource pinned{runtime, "result"};

  auto* const result = static_cast<std::byte*>(pinned.allocate_sync(4_KiB));
  for (int step = 1; step <= 100; ++step) {
    void* const scratch = device.allocate(native(stream), 8_MiB);
    runtime.device().fill(scratch, static_cast<std::byte>(step), 4_KiB, stream.handle());
    runtime.device().copy(result, scratch, 4_KiB, stream.handle());
    device.deallocate(native(stream), scratch, 8_MiB);  // the copy may not even have started
  }
  stream.synchronize();
  const bool right = std::count(result, result + 4_KiB, std::byte{100}) == 4_KiB;
  pinned.deallocate_sync(result, 4_KiB);

  std::cout << "On " << runtime.device().info().name << ", 100 steps of 8 MiB took "
            << tidemark::format_size(runtime.stats().peak_reserved) << ".\n";
  return right && runtime.stats().peak_reserved == 8_MiB;
}

}  // namespace

int main() {
  try {
    return run() ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}

#include "bindings/torch/shim/cuda_calls.hpp"

#include <array>
#include <string_view>

#include "tidemark/devices.hpp"
#include "tidemark/error.hpp"

namespace tidemark::pytorch {
namespace {

struct IpcHandle {
  std::array<char, 64> bytes{};
};

constexpr int copy_device_to_device = 3;  // cudaMemcpyDeviceToDevice
constexpr unsigned lazy_peer_access = 1;  // cudaIpcMemLazyEnablePeerAccess
constexpr int error_invalid_value = 1;    // cudaErrorInvalidValue

struct CudaRuntime {
  template <class... Parameters>
  struct Call {
    explicit Call(const char* symbol) : name{symbol}, function{torch_symbol<int(Parameters...)>(symbol)} {}

    /// Also takes the error off the thread, where PyTorch would blame it on the next kernel.
    int attempt(Parameters... arguments) const {
      const int status = function(arguments...);
      if (status != 0) torch_symbol<int()>("cudaGetLastError")();
      return status;
    }

    void check(int status) const {
      if (status == 0) return;
      throw SystemError{std::string{name} + ": " + torch_symbol<const char*(int)>("cudaGetErrorString")(status)};
    }

    void operator()(Parameters... arguments) const { check(attempt(arguments...)); }

    const char* name;
    int (*function)(Parameters...);
  };

  Call<void*, const void*, std::size_t, int, StreamHandle> copy{"cudaMemcpyAsync"};
  Call<void*, int, const void*, int, std::size_t, StreamHandle> copy_peer{"cudaMemcpyPeerAsync"};
  Call<int*> get_device{"cudaGetDevice"};
  Call<IpcHandle*, void*> get_handle{"cudaIpcGetMemHandle"};
  Call<void**, IpcHandle, unsigned> open_handle{"cudaIpcOpenMemHandle"};
  Call<void*> close_handle{"cudaIpcCloseMemHandle"};
};

const CudaRuntime& cuda_runtime() {
  static const CudaRuntime calls;
  return calls;
}

std::byte* start_of_allocation(void* block) {
  using AddressRange = int(std::byte**, std::size_t*, void*);
  const auto range_of = reinterpret_cast<AddressRange*>(find_symbol("libcuda.so.1", "cuMemGetAddressRange_v2"));
  std::byte* start = nullptr;
  if (const int status = range_of(&start, nullptr, block); status != 0) {
    throw SystemError{"cuMemGetAddressRange failed with error " + std::to_string(status)};
  }
  return start;
}

/// PyTorch's own allocator puts two bytes in front: a version, and 'c' for memory from cudaMalloc.
IpcHandle read_handle(std::string_view text) {
  IpcHandle handle;
  if (text.size() == handle.bytes.size() + 2 && text[1] == 'c') text.remove_prefix(2);
  if (text.size() != handle.bytes.size()) {
    throw InvalidInput{"Tidemark cannot receive a CUDA tensor from a process that uses expandable segments"};
  }
  text.copy(handle.bytes.data(), handle.bytes.size());
  return handle;
}

}  // namespace

int copy_between_devices(c10::Allocator* /*self*/, void* to, int to_device, const void* from, int from_device,
                         std::size_t bytes, StreamHandle stream, bool peer_access) {
  const CudaRuntime& cuda = cuda_runtime();
  if (to_device == from_device || peer_access)
    return cuda.copy.function(to, from, bytes, copy_device_to_device, stream);
  return cuda.copy_peer.function(to, to_device, from, from_device, bytes, stream);
}

SharedBlock share_block(c10::Allocator* /*self*/, void* block) {
  const CudaRuntime& cuda = cuda_runtime();
  IpcHandle handle;
  const int status = cuda.get_handle.attempt(&handle, block);
  if (status == error_invalid_value) {
    throw InvalidInput{
        "Tidemark cannot send this CUDA tensor to another process, as CUDA IPC does not take mapped pages: set "
        "TIDEMARK_BACKING=segments in the sender, or send a CPU tensor"};
  }
  cuda.get_handle.check(status);
  return {static_cast<std::byte*>(block) - start_of_allocation(block), {handle.bytes.begin(), handle.bytes.end()}};
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the signature is PyTorch's
std::shared_ptr<void> open_shared_block(c10::Allocator* /*self*/, std::string handle) {
  const CudaRuntime& cuda = cuda_runtime();
  int ordinal = 0;
  cuda.get_device(&ordinal);
  std::shared_ptr<Device> device = open_device("cuda:" + std::to_string(ordinal));

  // CUDA counts how often a handle has been opened, so tensors in one allocation need no table here.
  void* start = nullptr;
  cuda.open_handle(&start, read_handle(handle), lazy_peer_access);
  return {start, [device = std::move(device)](void* opened) {
            try {
              const DeviceBinding binding{device};
              cuda_runtime().close_handle(opened);
            } catch (const DriverShutDown&) {
              return;
            } catch (const Error& error) {
              diagnose(error.what());
            }
          }};
}

}  // namespace tidemark::pytorch

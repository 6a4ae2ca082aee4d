// What PyTorch and the Python package call. PyTorch is C++, so its hooks take C++ types and report failure by throwing.

#include <algorithm>
#include <functional>
#include <string>
#include <utility>

#include "tidemark/environment.hpp"
#include "tidemark/events/holder_search.hpp"
#include "tidemark/scope.hpp"

#include "bindings/torch/attribution.hpp"
#include "bindings/torch/shim/cuda_calls.hpp"
#include "bindings/torch/shim/gpus.hpp"
#include "bindings/torch/shim/libtorch.hpp"

struct CUstream_st;  // NOLINT(readability-identifier-naming): CUDA's name

namespace tidemark::pytorch {
namespace {

void raw_delete(c10::Allocator* self, void* block);
void record_stream(c10::Allocator* self, const c10::DataPtr& tensor, c10::CudaStream stream);
void cache_info(c10::Allocator* self, c10::DeviceIndex device, std::size_t* largest);
void enable_peer_access(c10::Allocator* self, c10::DeviceIndex user, c10::DeviceIndex owner);

struct Shim {
  Shim() {
    subclass.override_with(record_stream, "12recordStreamERKN3c107DataPtrENS3_4cuda10CUDAStreamE");
    subclass.override_with(cache_info, "9cacheInfoEaPm");
    subclass.override_with(copy_between_devices, "11memcpyAsyncEPviPKvimP11CUstream_stb");
    subclass.override_with(share_block, "14shareIpcHandleEPv");
    subclass.override_with(open_shared_block, "12getIpcDevPtrENSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE");
  }

  const LibTorch torch;
  Subclass subclass;
  decltype(raw_delete)* const inherited_raw_delete = subclass.override_with(raw_delete, "10raw_deleteEPv");
  decltype(enable_peer_access)* const inherited_enable_peer_access =
      subclass.override_with(enable_peer_access, "16enablePeerAccessEaa");
  Attribution attribution{torch.current_graph_task};
  Gpus gpus;
};

/// It is never destroyed, as tensors are freed until the very end of the process.
Shim& shim() {
  static Shim& only = *new Shim;
  return only;
}

/// PyTorch keeps one entry for all blocks of 0 bytes, and would throw from a destructor as the second is freed.
void raw_delete(c10::Allocator* self, void* block) {
  if (block != nullptr) shim().inherited_raw_delete(self, block);
}

/// There is a hook for this, but it is told neither the devices nor whether the stream is external.
void record_stream(c10::Allocator* /*self*/, const c10::DataPtr& tensor, c10::CudaStream stream) {
  Shim& state = shim();
  TensorMemory* memory = tensor.device.type == c10::Device::cuda ? state.gpus.find(tensor.device.index) : nullptr;
  if (memory == nullptr) return;
  const TorchStream user = state.torch.describe(stream);
  if (stream.device.index == tensor.device.index) return memory->record_stream(tensor.data, user);
  memory->record_peer_stream(tensor.data, state.gpus[stream.device.index].runtime().device(), user.handle);
}

/// Bounds the workspaces that cudnn.benchmark tries.
void cache_info(c10::Allocator* /*self*/, c10::DeviceIndex device, std::size_t* largest) {
  *largest = shim().gpus[device].room();
}

void enable_peer_access(c10::Allocator* self, c10::DeviceIndex user, c10::DeviceIndex owner) {
  Shim& state = shim();
  state.inherited_enable_peer_access(self, user, owner);
  state.gpus[owner].runtime().share_with(state.gpus[user].runtime());
}

void tell_profiler(const Shim& state, const TensorMemory& memory, int device, void* block, std::int64_t change) {
  if (block == nullptr || !state.torch.profiling_memory() || memory.is_inherited()) return;
  const Ledger bytes = memory.runtime().stats().bytes;
  const c10::Device where{.index = static_cast<c10::DeviceIndex>(device)};
  state.torch.report_usage(block, change, bytes.requested, bytes.reserved, where);
}

}  // namespace

extern "C" {

// PyTorch's hooks.

TIDEMARK_API void* tidemark_torch_allocate(std::size_t bytes, int device, StreamHandle stream) {
  if (bytes == 0) return nullptr;
  Shim& state = shim();
  TensorMemory& memory = state.gpus[device];
  // Only the current stream can be asked whether it is external, and it nearly always is the one.
  const TorchStream current = state.torch.describe(state.torch.current_stream(device));
  try {
    const ResumedScope scope{state.attribution.scope()};
    void* block =
        memory.allocate(bytes, current.handle == stream ? current : TorchStream{stream}, state.attribution.label());
    tell_profiler(state, memory, device, block, static_cast<std::int64_t>(bytes));
    return block;
  } catch (const OutOfMemory& error) {
    events::search_for_holders_after_oom();
    // Libraries that retry with a smaller batch look for the first sentence.
    state.torch.throw_out_of_memory(std::string{"CUDA out of memory. Tidemark is "} + error.what());
  }
}

TIDEMARK_API void tidemark_torch_free(void* block, std::size_t bytes, int device, StreamHandle /*stream*/) {
  Shim& state = shim();
  TensorMemory& memory = state.gpus[device];
  memory.free(block);
  tell_profiler(state, memory, device, block, -static_cast<std::int64_t>(bytes));
}

TIDEMARK_API void tidemark_torch_empty_cache() {
  for (TensorMemory* memory : shim().gpus.in_use()) memory->empty_cache();
}

/// Python's set_per_process_memory_fraction does not come here. This is for C++, whose call would be silently skipped.
TIDEMARK_API void tidemark_torch_set_fraction(double /*fraction*/, int /*device*/) {
  throw InvalidInput{"Tidemark takes no memory fraction from C++: set TIDEMARK_LIMIT"};
}

TIDEMARK_API void tidemark_torch_begin_capture(int device, PoolId pool, std::function<bool(CUstream_st*)> takes_part) {
  Shim& state = shim();
  state.gpus[device].begin_capture(pool, state.torch.describe(state.torch.current_stream(device)),
                                   [takes_part = std::move(takes_part)](StreamHandle stream) {
                                     return takes_part(reinterpret_cast<CUstream_st*>(stream));
                                   });
}

TIDEMARK_API void tidemark_torch_end_capture(int device, PoolId pool) { shim().gpus[device].end_capture(pool); }

TIDEMARK_API void tidemark_torch_release_pool(int device, PoolId pool) { shim().gpus[device].release_pool(pool); }

// The Python package's calls.

/// Finds all that the shim needs in PyTorch, and changes nothing. It comes before any other call, and returns null or
/// else what is missing.
TIDEMARK_API const char* tidemark_torch_prepare() {
  thread_local std::string missing;
  try {
    shim();
    return nullptr;
  } catch (const InvalidInput& error) {
    missing = error.what();
    return missing.c_str();
  }
}

/// Comes once the plug-in with the hooks above is PyTorch's current allocator.
TIDEMARK_API void tidemark_torch_adopt() {
  const Shim& state = shim();
  c10::Allocator* allocator = *state.torch.current_allocator;
  state.subclass.adopt(*allocator);
  // PyTorch leaves its own allocator in the registry, where torch.accelerator looks.
  state.torch.register_allocator(c10::Device::cuda, allocator, 0);
}

/// The limit that a GPU's runtime would get if it were opened now, or 0 if TIDEMARK_LIMIT cannot be read.
TIDEMARK_API std::size_t tidemark_torch_default_limit(std::size_t capacity) {
  try {
    return std::min(from_environment("TIDEMARK_LIMIT", Limit::parse).value_or(capacity).of(capacity), capacity);
  } catch (const InvalidInput&) {
    return 0;
  }
}

TIDEMARK_API void tidemark_torch_set_label(const char* label) { shim().attribution.set_label(label); }

TIDEMARK_API const char* tidemark_torch_label() {
  const Label label = shim().attribution.label();
  // A label's text ends with a null.
  return label == Label{} ? "" : label.text().data();  // NOLINT(bugprone-suspicious-stringview-data-usage)
}

TIDEMARK_API void tidemark_torch_lend_scope() { shim().attribution.lend_scope(); }

}  // extern "C"

}  // namespace tidemark::pytorch

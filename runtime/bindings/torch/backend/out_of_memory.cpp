#include "bindings/torch/backend/out_of_memory.hpp"

#include <algorithm>
#include <exception>
#include <string>
#include <utility>

#include <fmt/format.h>

#include "tidemark/units.hpp"

#include "bindings/torch/backend/backend.hpp"
#include "bindings/torch/backend/snapshots.hpp"

namespace tidemark::pytorch {
namespace {

/// The most that PyTorch's own allocator takes from the driver beyond a request, with its default settings.
constexpr std::size_t native_rounding = 20_MiB;

std::string size_as_in_torch(std::size_t bytes) {
  const auto in = [&](std::size_t unit, const char* name) {
    return fmt::format("{:.2f} {}", static_cast<double>(bytes) / static_cast<double>(unit), name);
  };
  if (bytes <= 1_KiB) return fmt::format("{} bytes", bytes);
  if (bytes <= 1_MiB) return in(1_KiB, "KiB");
  return bytes <= 1_GiB ? in(1_MiB, "MiB") : in(1_GiB, "GiB");
}

/// In PyTorch's words, which libraries look for and read figures from.
std::string describe_oom(Gpu& gpu, std::size_t bytes, std::size_t device_free) {
  const std::size_t capacity = gpu.memory().runtime().device().info().capacity;
  const detail::PoolFigures figures = gpu.figures();
  const std::size_t allocated = figures.joint_occupied();
  const ResidencyStats residency = gpu.memory().runtime().stats().residency;
  const std::size_t elsewhere = residency.overflowed + residency.asleep;
  return fmt::format(
      "CUDA out of memory. Tried to allocate {}. GPU {} has a total capacity of {} of which {} is free. {}Of the "
      "allocated memory {} is allocated by PyTorch, and {} is reserved by PyTorch but unallocated.{}",
      size_as_in_torch(bytes), int{gpu.index}, size_as_in_torch(capacity), size_as_in_torch(device_free),
      figures.limit < capacity ? size_as_in_torch(figures.limit) + " allowed; " : "", size_as_in_torch(allocated),
      size_as_in_torch(figures.joint_reserved() - allocated),
      elsewhere != 0 ? fmt::format(" Of those, {} is on the host or asleep.", size_as_in_torch(elsewhere)) : "");
}

void tell_oom_observers(Gpu& gpu, std::size_t bytes, std::size_t device_free) {
  gpu.statistics.count_oom();
  const std::size_t limit = gpu.figures().limit;
  for (const abi::OomObserver& observer : Backend::get().oom_observers())
    observer(gpu.index, bytes, limit, device_free);
}

/// Has PyTorch throw its own OutOfMemoryError, and gives that the message.
[[noreturn]] void throw_out_of_memory(std::string message) {
  const LibTorch& torch = Backend::get().torch;
  try {
    abi::DataPtr none;
    torch[abi::allocate](&none, torch.allocator, abi::impossible_bytes);
  } catch (std::exception& error) {
    if (torch.is_out_of_memory(error)) torch.reword(error, [&](std::string& text) { text = std::move(message); });
    throw;
  }
  throw OutOfMemory{message};
}

void* ask_native_allocator(Gpu& gpu, std::size_t bytes, StreamHandle stream) {
  const LibTorch& torch = Backend::get().torch;
  gpu.limit_native_allocator();
  return torch[abi::raw_alloc_with_stream](torch.allocator, bytes, stream);
}

/// Null if PyTorch's own allocator has no room either.
void* try_native_allocator(Gpu& gpu, std::size_t bytes, StreamHandle stream) {
  try {
    return ask_native_allocator(gpu, bytes, stream);
  } catch (const std::exception& error) {
    if (!Backend::get().torch.is_out_of_memory(error)) throw;
    return nullptr;
  }
}

/// Frees the tensors that other processes are done with, and the pools that have been released. PyTorch gives back
/// nothing while a pool is open, as that would break a capture.
void reclaim_from_torch(Gpu& gpu) {
  const Backend& backend = Backend::get();
  backend.torch.collect_sent_tensors();
  const auto has_open_pool = [](const Gpu* each) {
    return each->find_memory() != nullptr && each->find_memory()->private_pools().any_open();
  };
  if (gpu.figures().outside.reserved != 0 && std::ranges::none_of(backend.gpus(), has_open_pool)) {
    backend.torch[abi::empty_cache](backend.torch.allocator, {});
  }
}

}  // namespace

void* allocate_after_shortage(Gpu& gpu, std::size_t bytes, TorchStream stream, TensorOptions options) {
  TensorMemory& memory = gpu.memory();
  if (gpu.has_pool_for_oom(bytes)) {
    if (void* block = try_native_allocator(gpu, bytes, stream.handle)) return block;
  }
  reclaim_from_torch(gpu);
  gpu.statistics.count_retry();
  // Activations leave by plain copies, which cost far less than moving pages.
  for (Offloader* offloader = gpu.offloader(); offloader != nullptr && offloader->relieve(bytes, stream);) {
    if (void* block = memory.try_allocate(bytes, stream, options)) return block;
  }

  std::string explanation;
  try {
    return memory.allocate(bytes, stream, options);
  } catch (const OutOfMemory& error) {
    explanation = error.what();
  }
  const std::size_t device_free = memory.runtime().device().free_bytes();
  report_oom(gpu, bytes, stream.handle, device_free);
  std::string message = fmt::format("{}\nTidemark is {}", describe_oom(gpu, bytes, device_free), explanation);
  tell_oom_observers(gpu, bytes, device_free);
  throw_out_of_memory(std::move(message));
}

void* allocate_natively(Gpu& gpu, std::size_t bytes, StreamHandle stream) {
  const LibTorch& torch = Backend::get().torch;
  for (bool has_trimmed = false, has_made_room = false;;) {
    try {
      return ask_native_allocator(gpu, bytes, stream);
    } catch (std::exception& error) {
      if (!torch.is_out_of_memory(error)) throw;
      if (!std::exchange(has_trimmed, true) && gpu.trim() != 0) continue;
      if (!std::exchange(has_made_room, true) && gpu.memory().pool().make_room(bytes + native_rounding)) continue;

      tell_oom_observers(gpu, bytes, gpu.memory().runtime().device().free_bytes());
      const PoolStats pool = gpu.memory().runtime().stats();
      torch.reword(error, [&](std::string& text) {
        text += fmt::format(
            "\nThose figures are of the private pools. Outside them, Tidemark holds {} on the GPU for {} of tensors, "
            "and the limit for both together is {}.",
            format_size(pool.resident()), format_size(pool.bytes.requested), format_size(pool.limit));
      });
      throw;
    }
  }
}

}  // namespace tidemark::pytorch

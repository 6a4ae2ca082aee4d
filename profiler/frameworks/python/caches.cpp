// What the Python package calls to mirror a pool that it watches itself: CuPy's block by block, and JAX's by samples.
//
// The caller holds Python's lock. The heaps are never destroyed, as arrays are freed until the interpreter is gone. If
// there is no host memory for an event, the event is left out.

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include "tidemark/cpython.hpp"
#include "tidemark/events/provenance.hpp"
#include "tidemark/events/watched_caches.hpp"
#include "tidemark/python_stack.hpp"

#include "frameworks/cache_heap.hpp"
#include "frameworks/cache_oom.hpp"
#include "frameworks/sampled_cache.hpp"

namespace tidemark::frameworks {
namespace {

/// A block or a segment, which is reported as gone when its capsule is destroyed. That runs no Python, so no other
/// thread can reuse the address before it has been reported.
struct Lease {
  CacheHeap* heap;
  const void* address;
  std::size_t segment_bytes = 0;  ///< 0 for a block
};

void end_lease(PyObject* capsule) noexcept {
  const std::unique_ptr<const Lease> lease{static_cast<const Lease*>(PyCapsule_GetPointer(capsule, nullptr))};
  if (lease->segment_bytes == 0) {
    lease->heap->freed(lease->address, false);
  } else {
    lease->heap->unmapped(lease->address, lease->segment_bytes);
  }
}

PyObject* capsule_of(const Lease& lease) { return PyCapsule_New(new Lease{lease}, nullptr, end_lease); }

Label stream_label(std::uintptr_t stream) {
  static constinit thread_local std::pair<std::uintptr_t, Label> last;
  if (last.second == Label{} || last.first != stream) {
    last = {stream, stream == 0 ? "default" : fmt::format("stream {:#x}", stream)};
  }
  return last.second;
}

/// Takes a heap, an address, the bytes asked for, the bytes taken and a stream, and returns the block's capsule.
PyObject* lease_block(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t /*five*/) noexcept {
  const auto number = [&](std::size_t index) -> std::uintptr_t { return PyLong_AsUnsignedLongLong(arguments[index]); };
  try {
    const Lease lease{reinterpret_cast<CacheHeap*>(number(0)), reinterpret_cast<const void*>(number(1))};
    const events::Block block{lease.address,
                              number(2),
                              number(3) - number(2),
                              {.stream = stream_label(number(4)), .where = {}, .provenance = current_provenance()}};
    if (PyErr_Occurred() != nullptr) return nullptr;
    lease.heap->allocated(block);
    return capsule_of(lease);
  } catch (const std::exception&) {
    return PyErr_NoMemory();
  }
}

/// A call through ctypes would cost more than all the rest of an array's accounts.
constinit PyMethodDef lease_block_definition{"lease_block", lease_block, METH_FASTCALL};

/// 0 or null if it throws.
auto unless_out_of_memory(const auto& work) noexcept -> decltype(work()) {
  try {
    return work();
  } catch (const std::exception&) {
    return decltype(work())();
  }
}

events::HeapInfo cache_info(const char* framework, const char* library, int device, bool is_sampled) {
  return {.device = Label{fmt::format("cuda:{}", device)},
          .kind = MemoryKind::device,
          .held_at_exit = true,
          .framework = framework,
          .library = library,
          .is_sampled = is_sampled};
}

void report_refusal(CacheHeap& heap, std::size_t bytes, Provenance provenance, std::string_view explanation) {
  heap.refused(bytes, {.where = {}, .provenance = provenance}, explanation);
}

}  // namespace

extern "C" {

TIDEMARK_API void tidemark_cache_add_library(const char* library) noexcept {
  unless_out_of_memory([&] { events::watched_caches::add_library(library); });
}

TIDEMARK_API void tidemark_cache_set_filling(bool is_filling) noexcept {
  events::watched_caches::set_filling(is_filling);
}

TIDEMARK_API CacheHeap* tidemark_cache_open(const char* framework, const char* library, int device) noexcept {
  python::start();
  return unless_out_of_memory(
      [&] { return std::make_unique<CacheHeap>(cache_info(framework, library, device, false)).release(); });
}

TIDEMARK_API PyObject* tidemark_cache_lease_block_function() noexcept {
  return PyCFunction_NewEx(&lease_block_definition, nullptr, nullptr);
}

/// Returns the segment's capsule.
TIDEMARK_API PyObject* tidemark_cache_lease_segment(CacheHeap* heap, const void* address, std::size_t bytes) noexcept {
  try {
    heap->mapped(address, bytes);
    return capsule_of({heap, address, bytes});
  } catch (const std::exception&) {
    return PyErr_NoMemory();
  }
}

/// The texts and figures are those of CacheOom.
TIDEMARK_API void tidemark_cache_refused(CacheHeap* heap, const char* framework, int device, std::size_t bytes,
                                         std::size_t device_free, std::size_t ceiling,
                                         const char* limit_setting) noexcept {
  unless_out_of_memory([&] {
    const std::string name = fmt::format("cuda:{}", device);
    report_refusal(*heap, bytes, current_provenance(),
                   explain({framework, name, bytes, heap->stats(), device_free, ceiling, limit_setting}));
  });
}

TIDEMARK_API SampledCache* tidemark_sampled_open(const char* framework, const char* library, int device) noexcept {
  python::start();
  return unless_out_of_memory(
      [&] { return std::make_unique<SampledCache>(cache_info(framework, library, device, true)).release(); });
}

TIDEMARK_API void tidemark_sampled_update(SampledCache* cache, std::size_t in_use, std::size_t peak_in_use,
                                          std::size_t reserved, const SampledCache::Share* shares,
                                          std::size_t share_count, bool is_programs_thread) noexcept {
  unless_out_of_memory([&] {
    cache->update({in_use, peak_in_use, reserved, {shares, share_count}},
                  is_programs_thread ? current_provenance() : Provenance{});
  });
}

TIDEMARK_API void tidemark_sampled_refused(SampledCache* cache, std::size_t bytes, Provenance provenance,
                                           const char* explanation) noexcept {
  unless_out_of_memory([&] { report_refusal(cache->heap(), bytes, provenance, explanation); });
}

/// The provenance of a stack with one more frame than that of `caller`.
TIDEMARK_API Provenance tidemark_sampled_extend_stack(Provenance caller, const char* file, const char* function,
                                                      std::uint32_t line) noexcept {
  return unless_out_of_memory([&] {
    const events::FrameInfo frame = python::with_author({file, function, line});
    return events::intern({.frames = events::extend_frames(events::attribution_of(caller).frames, frame)});
  });
}

}  // extern "C"

}  // namespace tidemark::frameworks

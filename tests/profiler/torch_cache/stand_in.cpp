// Has the symbols and the tables of virtual functions by which the watcher finds PyTorch 2.11's allocator. A test plays
// the allocator itself, through the functions at the end.

#include <cstddef>
#include <cstdint>
#include <utility>

#include "tidemark/torch/layouts.hpp"

namespace torch_abi = tidemark::frameworks::torch_abi;

// NOLINTBEGIN(readability-identifier-naming, misc-use-internal-linkage): PyTorch's names, which are looked up
namespace stand_in {

template <std::size_t count>
struct Slots : Slots<count - 1> {
  using Slots<count - 1>::unused;
  virtual void unused(std::integral_constant<std::size_t, count> /*slot*/) {}
};

template <>
struct Slots<2> {
  virtual ~Slots() = default;  // which takes two
  void unused() {}
};

struct Allocator : Slots<torch_abi::find_layout(2, 11)->attach_oom_observer> {
  virtual void attachOutOfMemoryObserver(torch_abi::OomObserver given);
  virtual void attachAllocatorTraceTracker(torch_abi::TraceTracker given);

  torch_abi::OomObserver observer;
  torch_abi::TraceTracker tracker;
};

// Inline functions would have no public names.
void Allocator::attachOutOfMemoryObserver(torch_abi::OomObserver given) { observer = std::move(given); }
void Allocator::attachAllocatorTraceTracker(torch_abi::TraceTracker given) { tracker = std::move(given); }

struct NativeCachingAllocator : Allocator {};

}  // namespace stand_in

namespace torch::cuda::CUDAPluggableAllocator {
struct CUDAPluggableAllocator : stand_in::Allocator {};
}  // namespace torch::cuda::CUDAPluggableAllocator

namespace c10::cuda::CUDACachingAllocator {
stand_in::Allocator* allocator = new stand_in::NativeCachingAllocator;
}  // namespace c10::cuda::CUDACachingAllocator

using c10::cuda::CUDACachingAllocator::allocator;

extern "C" {

void plug_in() { allocator = new torch::cuda::CUDAPluggableAllocator::CUDAPluggableAllocator; }

bool is_tracked() { return static_cast<bool>(allocator->tracker); }

void trace(torch_abi::Action action, std::int8_t device, std::uintptr_t address, std::size_t bytes) {
  if (allocator->tracker) allocator->tracker({.action = action, .device = device, .address = address, .bytes = bytes});
}

void observe_oom(std::int64_t device, std::size_t bytes, std::size_t ceiling, std::size_t device_free) {
  allocator->observer(device, bytes, ceiling, device_free);
}
}
// NOLINTEND(readability-identifier-naming, misc-use-internal-linkage)

// Compares the watcher's layouts with those in one PyTorch's real headers. check_torch.py compiles and runs it.
//
// A slot's number is not a constant expression, so those are compared at run time. It prints what the release's
// libraries must agree with: each slot as "METHOD SLOT", and each symbol alone on a line.

#include <bit>
#include <cstddef>
#include <cstdio>
#include <type_traits>
#include <vector>

#include <c10/cuda/CUDACachingAllocator.h>

#include "tidemark/torch/layouts.hpp"

#include "frameworks/attribution/torch_abi.hpp"

namespace {

namespace ours = tidemark::frameworks::torch_abi;
namespace theirs = c10::cuda::CUDACachingAllocator;
using theirs::CUDAAllocator;

constexpr const ours::Layout* layout = ours::find_layout(TORCH_MAJOR, TORCH_MINOR);

#define SAME_FIELD(our_field, their_field)                                                           \
  static_assert(offsetof(ours::TraceEntry, our_field) == offsetof(theirs::TraceEntry, their_field)); \
  static_assert(sizeof(ours::TraceEntry::our_field) == sizeof(theirs::TraceEntry::their_field))
SAME_FIELD(action, action_);
SAME_FIELD(device, device_);
SAME_FIELD(address, addr_);
SAME_FIELD(stream, stream_);
SAME_FIELD(bytes, size_);
SAME_FIELD(pool, mempool_);
static_assert(offsetof(ours::PoolId, of_graph) == offsetof(decltype(theirs::TraceEntry::mempool_), first));
static_assert(offsetof(ours::PoolId, of_user) == offsetof(decltype(theirs::TraceEntry::mempool_), second));

#define SAME_ACTION(our_action, their_action) \
  static_assert(static_cast<int>(ours::Action::our_action) == static_cast<int>(theirs::TraceEntry::their_action))
SAME_ACTION(alloc, ALLOC);
SAME_ACTION(free_requested, FREE_REQUESTED);
SAME_ACTION(free_completed, FREE_COMPLETED);
SAME_ACTION(segment_alloc, SEGMENT_ALLOC);
SAME_ACTION(segment_free, SEGMENT_FREE);
SAME_ACTION(segment_map, SEGMENT_MAP);
SAME_ACTION(segment_unmap, SEGMENT_UNMAP);
SAME_ACTION(snapshot, SNAPSHOT);
SAME_ACTION(oom, OOM);

static_assert(std::is_same_v<decltype(&CUDAAllocator::attachAllocatorTraceTracker),
                             void (CUDAAllocator::*)(std::function<void(const theirs::TraceEntry&)>)>);
static_assert(
    std::is_same_v<decltype(&CUDAAllocator::attachOutOfMemoryObserver), void (CUDAAllocator::*)(ours::OomObserver)>);
static_assert(std::is_same_v<decltype(theirs::allocator), std::atomic<CUDAAllocator*>>);

// Until 2.10 these are in no header that the allocator's includes.
#if TORCH_MINOR >= 10
static_assert(ours::min_block_bytes == c10::CachingAllocator::kMinBlockSize);
static_assert(ours::max_small_bytes == c10::CachingAllocator::kSmallSize);
#endif

struct Extended : CUDAAllocator {
  virtual void first_of_its_own() = 0;
};

/// In the Itanium C++ ABI, a pointer to a virtual function holds one more than the offset of its slot.
template <class Method>
std::size_t slot_of(Method method) {
  return (std::bit_cast<std::array<std::size_t, 2>>(method)[0] - 1) / sizeof(void*);
}

bool agrees(const char* name, std::size_t real, std::size_t ours::Layout::* assumed) {
  std::printf("%s %zu\n", name, real);
  if (layout != nullptr && layout->*assumed == real) return true;
  std::fprintf(stderr, "layouts.hpp should have %zu for %s\n", real, name);
  return false;
}

void print_symbols() {
  namespace attribution = tidemark::frameworks::attribution::torch_abi;
  std::vector symbols{ours::current_allocator,
                      ours::plug_in_table,
                      attribution::peek_sequence_number,
                      attribution::current_thread_id,
                      attribution::current_graph_task_id,
                      attribution::current_node};
  if (TORCH_MINOR >= attribution::workspace_mutex_since) {
    symbols.insert(symbols.end(), attribution::workspace_maps.begin(), attribution::workspace_maps.end());
  }
  for (const char* symbol : symbols) std::puts(symbol);
}

}  // namespace

int main() {
  bool ok = agrees("slots", slot_of(&Extended::first_of_its_own), &ours::Layout::slots);
  ok &= agrees("attachOutOfMemoryObserver", slot_of(&CUDAAllocator::attachOutOfMemoryObserver),
               &ours::Layout::attach_oom_observer);
  ok &= agrees("attachAllocatorTraceTracker", slot_of(&CUDAAllocator::attachAllocatorTraceTracker),
               &ours::Layout::attach_trace_tracker);
  print_symbols();
  return ok ? 0 : 1;
}

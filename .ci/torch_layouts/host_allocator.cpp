// Compares the layouts of the pinned tensors' hook with one PyTorch's real headers. check_torch.py compiles and runs
// it.
//
// It prints each symbol that the release's libraries must export.

#include <array>
#include <bit>
#include <cstddef>
#include <cstdio>
#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

#include <ATen/core/CachingHostAllocator.h>
#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAStream.h>

#include "bindings/torch/pinned/host_abi.hpp"

namespace {

namespace ours = tidemark::pytorch::host_abi;
using at::HostAllocator;
using MempoolId = std::pair<unsigned long long, unsigned long long>;

constexpr const auto& layout = *tidemark::pytorch::abi::find_layout(TORCH_MAJOR, TORCH_MINOR);

#define SAME_FIELD(Ours, our_field, Theirs, their_field)                     \
  static_assert(offsetof(Ours, our_field) == offsetof(Theirs, their_field)); \
  static_assert(sizeof(Ours::our_field) == sizeof(Theirs::their_field))

// backend.cpp checks the other types that both allocators use.
static_assert(tidemark::pytorch::abi::Device::cpu == static_cast<int>(c10::kCPU));
SAME_FIELD(ours::Stream, device, c10::Stream, device_);
SAME_FIELD(ours::Stream, id, c10::Stream, id_);
static_assert(std::is_trivially_copyable_v<c10::Stream> && sizeof(c10::cuda::CUDAStream) == sizeof(ours::Stream));

using Stat = decltype(at::HostStats::allocated_bytes);
SAME_FIELD(ours::Stat, current, Stat, current);
SAME_FIELD(ours::Stat, peak, Stat, peak);
SAME_FIELD(ours::Stat, allocated, Stat, allocated);
SAME_FIELD(ours::Stat, freed, Stat, freed);
using DurationStat = decltype(at::HostStats::host_alloc_time);
SAME_FIELD(ours::DurationStat, total, DurationStat, total);
SAME_FIELD(ours::DurationStat, max, DurationStat, max);
SAME_FIELD(ours::DurationStat, min, DurationStat, min);
SAME_FIELD(ours::DurationStat, count, DurationStat, count);

using Stats = std::conditional_t<(TORCH_MINOR < ours::stats_since), ours::EarlyStats, ours::Stats>;
#define SAME_STAT(our_field, their_field) SAME_FIELD(Stats, our_field, at::HostStats, their_field)
static_assert(sizeof(Stats) == sizeof(at::HostStats));
#if TORCH_MINOR < 10
SAME_STAT(blocks, allocation);
SAME_STAT(block_bytes, allocated_bytes);
SAME_STAT(segments, segment);
SAME_STAT(segment_bytes, reserved_bytes);
#else
SAME_STAT(blocks, active_requests);
SAME_STAT(block_bytes, active_bytes);
SAME_STAT(segments, allocations);
SAME_STAT(segment_bytes, allocated_bytes);
SAME_STAT(segments_by_size, bucket_allocation);
static_assert(std::is_same_v<decltype(Stats::segments_by_size), decltype(at::HostStats::bucket_allocation)>);
#endif
SAME_STAT(growing, host_alloc_time);
SAME_STAT(shrinking, host_free_time);
SAME_STAT(segments_made, num_host_alloc);
SAME_STAT(segments_freed, num_host_free);

// A mangled name does not say what a function returns.
static_assert(std::is_same_v<decltype(at::getHostAllocator(c10::kCUDA)), HostAllocator*>);
static_assert(std::is_same_v<decltype(c10::cuda::getDeviceIndexWithPrimaryContext()), std::optional<std::int8_t>>);

struct Extended : HostAllocator {
  virtual void first_of_its_own() = 0;
};

/// The method must have that signature. In the Itanium C++ ABI, a pointer to it holds one more than its slot's offset.
template <class Signature, class Class = HostAllocator>
bool is_at(std::type_identity_t<Signature Class::*> method, std::size_t assumed, const char* name) {
  const std::size_t real = (std::bit_cast<std::array<std::size_t, 2>>(method)[0] - 1) / sizeof(void*);
  if (real != assumed) std::fprintf(stderr, "host_abi.hpp should have %zu for %s\n", real, name);
  return real == assumed;
}
#define SAME_SLOT(method, ...) is_at<__VA_ARGS__>(&HostAllocator::method, ours::method.slot_in(layout), #method)

bool slots_agree() {
  bool ok = is_at<void(), Extended>(&Extended::first_of_its_own,
                                    tidemark::pytorch::abi::slot_in(ours::table_size, layout), "slots");
  ok &= SAME_SLOT(allocate, c10::DataPtr(std::size_t));
  ok &= SAME_SLOT(record_event, bool(void*, void*, c10::Stream));
  ok &= SAME_SLOT(empty_cache, void());
  ok &= is_at<at::HostStats()>(&HostAllocator::get_stats, ours::get_stats<Stats>.slot_in(layout), "get_stats");
  ok &= SAME_SLOT(reset_accumulated_stats, void());
  ok &= SAME_SLOT(reset_peak_stats, void());
#if TORCH_MINOR >= 11
  ok &= SAME_SLOT(begin_allocate_to_pool, void(MempoolId, std::function<bool(c10::Stream)>));
  ok &= SAME_SLOT(end_allocate_to_pool, void(MempoolId));
#endif
#if TORCH_MINOR >= 14
  ok &= SAME_SLOT(is_history_enabled, bool() const);
#endif
#if TORCH_MINOR >= 16
  ok &= SAME_SLOT(begin_allocate_current_thread_to_pool, void(MempoolId));
  ok &= SAME_SLOT(end_allocate_current_thread_to_pool, void(MempoolId));
#endif
  return ok;
}

}  // namespace

int main() {
  for (const char* symbol : {ours::get_host_allocator.name, ours::device_with_context.name}) std::puts(symbol);
  return slots_agree() ? 0 : 1;
}

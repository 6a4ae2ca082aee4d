// Allocating and freeing, and the accounts of it.

#include <source_location>

#include <fmt/format.h>

#include "bindings/c/arguments.hpp"
#include "bindings/c/handles.hpp"
#include "bindings/c/status.hpp"

using namespace tidemark;
using namespace tidemark::c;

tidemark_status tidemark_allocate(tidemark_runtime* runtime, size_t bytes, const tidemark_stream* stream,
                                  const tidemark_allocation_options* options, void** block) {
  return guarded([&] {
    void*& result = required(block, "block");
    // A line of this file would tell the reader of a recording nothing.
    AllocationOptions settings{.where = std::source_location{}};
    if (options != nullptr) {
      const tidemark_allocation_options given = read_options(options);
      settings.kind = read_kind(given.kind);
      if (given.label != nullptr) settings.label = given.label;
      if (given.alignment != 0) settings.alignment = given.alignment;
    }
    result = from_c(runtime).allocate_raw(bytes, from_c(stream), settings);
  });
}

tidemark_status tidemark_free(tidemark_runtime* runtime, void* block) {
  return guarded([&] {
    Runtime& owner = from_c(runtime);
    if (owner.free_raw(block)) return;
    throw InvalidInput{fmt::format("{} is not a live block of this runtime on {}", block, owner.device().info().name)};
  });
}

tidemark_status tidemark_use_on(tidemark_runtime* runtime, const void* block, const tidemark_stream* stream) {
  return guarded([&] { from_c(runtime).use_on(block, from_c(stream)); });
}

tidemark_status tidemark_stats(const tidemark_runtime* runtime, tidemark_memory_kind kind, tidemark_pool_stats* stats) {
  return guarded([&] {
    const PoolStats pool = required(runtime, "runtime").runtime.stats(read_kind(kind));
    tidemark_pool_stats result{.reserved = pool.bytes.reserved,
                               .requested = pool.bytes.requested,
                               .padding = pool.bytes.padding,
                               .pending = pool.bytes.pending,
                               .cached = pool.bytes.cached,
                               .peak_requested = pool.peak_requested,
                               .peak_reserved = pool.peak_reserved,
                               .limit = pool.limit,
                               .largest_hole = pool.largest_hole,
                               .allocations = pool.allocations,
                               .frees = pool.frees,
                               .remapped_pages = pool.remapped_pages,
                               .ooms = pool.ooms,
                               .overflowed = pool.residency.overflowed,
                               .asleep = pool.residency.asleep,
                               .offloaded = pool.residency.offloaded,
                               .overflow_limit = pool.residency.overflow_limit,
                               .moved_to_host = pool.residency.moved_to_host,
                               .moved_to_device = pool.residency.moved_to_device,
                               .stalled_ns = static_cast<uint64_t>(pool.residency.stalled.count())};
    for (const CacheStats& cache : pool.caches) {
      result.hits += cache.hits;
      result.misses += cache.misses;
    }
    write_result(result, stats, "stats");
  });
}

tidemark_status tidemark_reset_peaks(tidemark_runtime* runtime) {
  return guarded([&] { from_c(runtime).reset_peaks(); });
}

tidemark_status tidemark_trim(tidemark_runtime* runtime, size_t* bytes) {
  return guarded([&] {
    const std::size_t given_back = from_c(runtime).trim();
    if (bytes != nullptr) *bytes = given_back;
  });
}

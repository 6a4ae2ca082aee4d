#pragma once

#include <cstddef>

#include "allocator/block_counters.hpp"
#include "allocator/size_class_cache.hpp"
#include "allocator/spin_lock.hpp"
#include "placement/heap.hpp"

namespace tidemark::detail {

/// One stream's private heap for small blocks, in pages that it has borrowed from the small zone. Other streams take
/// its lock only to reclaim pages, so threads on different streams do not contend.
///
/// The heap has the small zone's offsets, with gaps for the pages that it lacks. Its spans carry no sync points: they
/// are all usable by this stream and by no other. It is aligned so that two threads' caches never share a cache line.
struct alignas(64) StreamCache {
  StreamCache(TimelineId owner, std::size_t capacity, std::size_t page_size)
      : timeline{owner}, heap{capacity}, size_classes{heap, page_size} {}

  const TimelineId timeline;
  mutable SpinLock lock;
  Heap heap;
  SizeClassCache size_classes;
  BlockCounters counters;
  // How far the requested and the occupied bytes may rise with no chance of a new peak. See Peak.
  std::size_t requested_allowance = 0;
  std::size_t occupied_allowance = 0;

  // See ActiveCaches.
  bool is_touched = false;
  bool is_active = false;
  StreamCache* next_woken = nullptr;
  BlockCounters at_rest;  ///< its part of the resting caches' sum, until the next recount
};

}  // namespace tidemark::detail

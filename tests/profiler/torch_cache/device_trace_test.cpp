#include "frameworks/torch/device_trace.hpp"

#include <algorithm>
#include <iterator>
#include <list>
#include <random>

#include <gmock/gmock.h>

#include "tidemark/events/watched_caches.hpp"
#include "tidemark/profiler.hpp"
#include "tidemark/scope.hpp"
#include "tidemark/torch/native_allocator.hpp"
#include "tidemark/units.hpp"

#include "profiler/events/reader.hpp"

namespace tidemark::frameworks {
namespace {

using enum torch_abi::Action;

constexpr std::uintptr_t base = 1_GiB;
void* const capturing_stream = reinterpret_cast<void*>(0xca0);

bool is_the_capturing_one(void* stream) { return stream == capturing_stream; }

/// A naive allocator with PyTorch's rules for rounding, segments and splitting, which knows its blocks' true sizes.
class ModelAllocator {
 public:
  explicit ModelAllocator(DeviceTrace& trace) : trace_{trace} {}

  void allocate(std::size_t requested) {
    const std::size_t size = (requested + 511) / 512 * 512;
    const bool is_small = size <= 1_MiB;
    auto block = std::ranges::find_if(
        blocks_, [&](const Piece& one) { return one.is_free() && one.is_small == is_small && one.size >= size; });
    if (block == blocks_.end()) {
      const std::size_t bytes = is_small ? 2_MiB : size < 10_MiB ? 20_MiB : (size + 2_MiB - 1) / 2_MiB * 2_MiB;
      block = blocks_.insert(blocks_.end(), {end_, end_, bytes, is_small});
      trace_.follow({.action = segment_alloc, .address = std::exchange(end_, end_ + bytes), .bytes = bytes});
    }
    if (const std::size_t rest = block->size - size; is_small ? rest >= 512 : rest > 1_MiB) {
      blocks_.insert(std::next(block), {block->segment, block->address + size, rest, is_small});
      block->size = size;
    }
    block->requested = requested;
    trace_.follow({.action = alloc, .address = block->address, .bytes = requested});
  }

  /// Takes a block one step on: from live to pending or free, or from pending to free.
  void release(std::size_t choice, bool is_shared) {
    const auto block = std::next(blocks_.begin(), static_cast<std::ptrdiff_t>(choice % blocks_.size()));
    if (block->is_free()) return;
    if (!std::exchange(block->is_pending, true)) {
      trace_.follow({.action = free_requested, .address = block->address, .bytes = block->requested});
      if (is_shared) return trace_.follow({.action = snapshot});
    }
    trace_.follow({.action = free_completed, .address = block->address, .bytes = block->requested});
    block->requested = 0;
    block->is_pending = false;
    for (auto one = blocks_.begin(); std::next(one) != blocks_.end();) {
      const auto next = std::next(one);
      if (one->is_free() && next->is_free() && one->segment == next->segment) {
        one->size += next->size;
        blocks_.erase(next);
      } else {
        ++one;
      }
    }
  }

  PoolStats stats() const {
    PoolStats all{.bytes = {.reserved = end_ - base}};
    for (const Piece& one : blocks_) {
      if (one.is_free()) {
        all.bytes.cached += one.size;
        all.largest_hole = std::max(all.largest_hole, one.size);
      } else if (one.is_pending) {
        all.bytes.pending += one.size;
      } else {
        all.bytes.requested += one.requested;
        all.bytes.padding += one.size - one.requested;
      }
    }
    return all;
  }

 private:
  struct Piece {
    bool is_free() const { return requested == 0; }

    std::uintptr_t segment;
    std::uintptr_t address;
    std::size_t size;
    bool is_small;
    std::size_t requested = 0;
    bool is_pending = false;
  };

  DeviceTrace& trace_;
  std::list<Piece> blocks_;
  std::uintptr_t end_ = base;
};

class TorchTrace : public test::RecordingTest {
 protected:
  const recording::Origin& origin_at(std::uintptr_t address) {
    const recording::HeapModel& model = reader.catch_up();
    return model.origin(
        model.find_block(model.heaps().back().heap.id, address).value_or(recording::Held{}).block.origin);
  }
  std::string_view text(recording::TextId id) { return reader.read().text(id); }

  const Profiler profiler{{.record = path}};
  test::Reader reader{path};
  DeviceTrace trace{0, false, is_the_capturing_one};
};

TEST_F(TorchTrace, TheMetricsAndTheRecordingFollowARandomProgramToTheByte) {
  ModelAllocator allocator{trace};
  std::mt19937_64 random{1};
  for (int step = 0; step < 3000; ++step) {
    if (step % 3 == 0) {
      allocator.allocate(1 + (random() % (std::size_t{1} << (16 + (random() % 10)))));
    } else {
      allocator.release(random(), step % 5 == 0);
    }
    ASSERT_EQ(trace.stats().bytes, allocator.stats().bytes) << step;
    ASSERT_EQ(trace.stats().largest_hole, allocator.stats().largest_hole) << step;
  }

  const recording::HeapFigures recorded = test::figures_of(reader.catch_up());
  EXPECT_EQ(recorded.bytes, allocator.stats().bytes);
  EXPECT_EQ(recorded.allocations, 1000);
  EXPECT_EQ(recorded.unmatched, 0);
  EXPECT_EQ(text(recorded.heap.framework), "PyTorch");
  const CacheStats cache = trace.stats().caches.at(0);
  EXPECT_EQ(cache.hits + cache.misses, 1000);
  EXPECT_GT(cache.hits, 5 * cache.misses);
}

TEST_F(TorchTrace, AnExpandableSegmentSplitsOffAnyRemainderAndShrinksInPart) {
  trace.follow({.action = segment_map, .address = base, .bytes = 20_MiB});
  trace.follow({.action = segment_map, .address = base + 20_MiB, .bytes = 40_MiB});
  trace.follow({.action = alloc, .address = base, .bytes = 40_MiB - 1000});
  trace.follow({.action = segment_unmap, .address = base + 40_MiB, .bytes = 20_MiB});
  const Ledger expected{40_MiB, 40_MiB - 1000, 488, 0, 512};
  EXPECT_EQ(trace.stats().bytes, expected);
  EXPECT_EQ(test::figures_of(reader.catch_up()).bytes, expected);
}

TEST_F(TorchTrace, ABlockHasItsStreamScopesAndPool) {
  void* const side = reinterpret_cast<void*>(0x51de);
  const auto allocate = [&](std::uintptr_t index, void* stream, torch_abi::PoolId pool) {
    trace.follow({.action = alloc, .address = base + (512 * index), .stream = stream, .bytes = 8, .pool = pool});
    return origin_at(base + (512 * index));
  };
  trace.follow({.action = segment_alloc, .address = base, .bytes = 2_MiB});
  const Scope scope{"step"};

  const recording::Origin plain = allocate(0, nullptr, {});
  EXPECT_EQ(text(plain.stream), "default");
  EXPECT_EQ(text(plain.file), "");
  EXPECT_EQ(text(plain.pool), "");
  EXPECT_NE(plain.scope, recording::ScopeId{});

  const recording::Origin in_mem_pool = allocate(1, side, {0, 1});
  EXPECT_EQ(text(in_mem_pool.stream), "stream 0x51de");
  EXPECT_EQ(text(in_mem_pool.pool), "(0, 1)");
  EXPECT_EQ(in_mem_pool.category, Category::other);

  EXPECT_EQ(allocate(2, side, {1, 0}).category, Category::graph_pools);
  EXPECT_EQ(allocate(3, capturing_stream, {0, 2}).category, Category::graph_pools);
  EXPECT_EQ(allocate(4, side, {0, 2}).category, Category::graph_pools) << "as graph trees restore a checkpoint";
}

TEST_F(TorchTrace, OnlyABackwardPassBorrowsTheScopesThatStartedIt) {
  static bool is_in_backward = false;
  const auto lend = [] { TraceOrigins::lend_scopes([] { return is_in_backward; }); };
  trace.follow({.action = segment_alloc, .address = base, .bytes = 2_MiB});
  {
    const Scope scope{"backward"};
    lend();
  }
  for (const bool borrows : {true, false}) {
    is_in_backward = borrows;
    const std::uintptr_t address = borrows ? base : base + 512;
    trace.follow({.action = alloc, .address = address, .bytes = 8});
    EXPECT_EQ(origin_at(address).scope != recording::ScopeId{}, borrows);
  }
  lend();
}

TEST_F(TorchTrace, ALateTraceLeavesEarlierSegmentsToTheDriversHeap) {
  DeviceTrace late{1, true, is_the_capturing_one};
  late.follow({.action = segment_alloc, .address = base + 2_MiB, .bytes = 2_MiB});
  late.follow({.action = alloc, .address = base, .bytes = 512});
  late.follow({.action = alloc, .address = base + 2_MiB, .bytes = 1024});
  EXPECT_EQ(late.stats().bytes.requested, 1024);
  late.follow({.action = free_requested, .address = base, .bytes = 512});
  late.follow({.action = free_completed, .address = base, .bytes = 512});
  late.follow({.action = segment_free, .address = base, .bytes = 2_MiB});

  const recording::HeapFigures recorded = test::figures_of(reader.catch_up());
  EXPECT_EQ(recorded.bytes, (Ledger{2_MiB, 1024, 0, 0, 2_MiB - 1024}));
  EXPECT_EQ(recorded.unmatched, 0);
}

TEST_F(TorchTrace, APoolsSegmentFromAnotherAllocatorIsLeftToWhoeverCountsIt) {
  events::watched_caches::answer_with(
      [](const void* address) noexcept { return reinterpret_cast<std::uintptr_t>(address) == base; });
  for (const std::uintptr_t address : {base, base + 2_MiB}) {
    trace.follow({.action = segment_alloc, .address = address, .bytes = 2_MiB, .pool = {0, 1}});
    trace.follow({.action = alloc, .address = address, .bytes = 1024, .pool = {0, 1}});
  }
  events::watched_caches::answer_with(nullptr);
  EXPECT_EQ(trace.stats().bytes, (Ledger{2_MiB, 1024, 0, 0, 2_MiB - 1024}));
  for (const auto action : {free_requested, free_completed, segment_free})
    trace.follow({.action = action, .address = base, .bytes = action == segment_free ? 2_MiB : 1024, .pool = {0, 1}});

  const recording::HeapFigures recorded = test::figures_of(reader.catch_up());
  EXPECT_EQ(recorded.bytes, (Ledger{2_MiB, 1024, 0, 0, 2_MiB - 1024}));
  EXPECT_EQ(recorded.unmatched, 0);
}

TEST(TorchLayouts, OnlyCheckedReleasesAreUsed) {
  for (const char* version : {"2.11.0", "2.11.1+cu130", "2.11.0.post100"})
    EXPECT_EQ(layout_of_torch(version).minor, 11);
  for (const char* version :
       {"2.7.1", "2.99.0", "3.11.0", "2.11.0a0+git1234", "2.11.0.dev20260101+cu130", "2.11", ""}) {
    EXPECT_THROW(layout_of_torch(version), InvalidInput) << version;
  }
}

}  // namespace
}  // namespace tidemark::frameworks

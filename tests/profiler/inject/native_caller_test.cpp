#include "inject/driver/native_caller.hpp"

#include <array>
#include <numeric>
#include <set>
#include <thread>
#include <vector>

#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include "inject/driver/host_memory.hpp"
#include "inject/driver/static_runtime.hpp"
#include "inject/driver/unwind_cache.hpp"

namespace tidemark::test {
namespace {

using namespace inject;

[[gnu::noinline]] const events::NativeStack* stack_at_depth(int depth) {  // NOLINT(misc-no-recursion)
  const events::NativeStack* volatile stack =
      depth == 0 ? native_caller(Unwind::whole_stack).stack : stack_at_depth(depth - 1);
  return stack;
}

TEST(NativeStacks, TellCallSitesApartWhetherCachedOrNot) {
  std::jthread{[] {
    std::array<std::set<const events::NativeStack*>, 3> seen;
    const volatile int rounds = 3;  // an unrolled loop would have more call sites
    for (int round = 0; round < rounds; ++round) {
      seen[0].insert(stack_at_depth(2));
      seen[1].insert(stack_at_depth(2));
      seen[2].insert(stack_at_depth(5));
    }
    for (const auto& site : seen) ASSERT_EQ(site.size(), 1);
    EXPECT_NE(seen[0], seen[1]);
    EXPECT_EQ((*seen[2].begin())->size(), (*seen[0].begin())->size() + 3);
    EXPECT_EQ(stack_at_depth(200)->size(), 64);
    EXPECT_EQ(native_caller(Unwind::to_library).stack, nullptr);
  }};
}

TEST(NativeStacks, AreCachedUntilASlotChangesOrTheCacheIsFull) {
  std::array<std::uintptr_t, 4> stack{1, 2, 1, 2};
  UnwindCache cache{UnwindCache::Reach::same_depth};
  const auto add = [&](Label library) {
    cache.add(stack.data(), std::array{ReturnSlot{0, stack[0]}, ReturnSlot{1, stack[1]}}, {library});
  };
  add("first");
  stack[1] = 3;
  EXPECT_FALSE(cache.find(stack.data()));
  add("second");
  stack[1] = 2;
  EXPECT_EQ(cache.find(stack.data()).value_or(NativeCaller{}).library, Label{"first"});
  EXPECT_FALSE(cache.find(&stack[2]));

  const std::vector<ReturnSlot> deep(UnwindCache::max_nodes, {0, 1});
  cache.add(&stack[2], deep, {"deep"});
  EXPECT_FALSE(cache.find(stack.data()));
}

TEST(NativeStacks, AShortUnwindIsFoundAgainAtAnyDepth) {
  std::vector<std::uintptr_t> stack{1, 2, 1, 2, 1, 3};
  stack.resize(2 * UnwindCache::max_offset_at_any_depth);
  UnwindCache cache{UnwindCache::Reach::any_depth};
  cache.add(stack.data(), std::array{ReturnSlot{0, 1}, ReturnSlot{1, 2}}, {"near"});
  EXPECT_EQ(cache.find(&stack[2]).value_or(NativeCaller{}).library, Label{"near"});
  cache.add(&stack[4], std::array{ReturnSlot{0, 1}, ReturnSlot{UnwindCache::max_offset_at_any_depth + 1, 0}}, {"far"});
  EXPECT_FALSE(cache.find(&stack[4]));
}

TEST(NativeStacks, LoseAStaticRuntimesFramesWithNoHelpFromSymbols) {
  const auto inside = [](auto* function) { return reinterpret_cast<std::uint64_t>(function) + 8; };
  const std::uint64_t ours = inside(stack_at_depth);
  for (const std::uint64_t entry :
       {inside(cudaMalloc), inside(cudaMallocAsync), inside(cudaMallocPitch), inside(cudaHostAlloc), inside(cudaMemcpy),
        inside(cudaMemcpyAsync), inside(cudaMemcpy2DAsync)}) {
    EXPECT_EQ(static_runtime_frames(std::array{ours, entry, ours}), 2);
  }
  EXPECT_EQ(static_runtime_frames(std::array{ours, std::uint64_t{0x10}}), 0);
}

TEST(Fingerprints, FollowTheDataAndSurviveABadAddress) {
  std::vector<int> data(1 << 16);
  const auto now = [&] { return fingerprint(reinterpret_cast<Address>(data.data()), data.size() * sizeof(int)); };
  const auto zeros = now();
  ASSERT_TRUE(zeros);
  EXPECT_EQ(now(), zeros);
  std::iota(data.begin() + (1 << 15), data.end(), 1);
  EXPECT_NE(now(), zeros);
  EXPECT_EQ(fingerprint(0x10, 1 << 20), std::nullopt);
}

}  // namespace
}  // namespace tidemark::test

// The promise that holes cannot cause an OOM, however long a program runs.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <map>
#include <random>
#include <vector>

#include <sys/resource.h>
#include <unistd.h>

#include "tidemark/devices.hpp"

#include "runtime/allocator/simulated.hpp"

namespace tidemark::test {
namespace {

/// Keeps small results among huge temporaries. Whatever the promise covers, it asks for, and lets an OOM fail the test.
class Hoarder {
 public:
  Hoarder(Runtime& runtime, unsigned seed)
      : runtime_{runtime}, page_{runtime.device().info().page_size}, random_{seed} {}

  void round() {
    std::vector<Allocation> temporaries(1 + below(6));
    for (Allocation& temporary : temporaries) temporary = allocate(below(room() / temporaries.size() + 1));
    kept_.push_back(allocate(std::min(room(), 1 + below(2 * page_))));
    for (Allocation& temporary : temporaries) free(temporary);

    Allocation huge = allocate(below(4) == 0 ? room() : room() / 2 + below(room() / 2 + 1));
    free(huge);
    if (touched_.size() * page_ < limit_ / 4) return;
    std::swap(kept_[below(kept_.size())], kept_.back());
    free(kept_.back());
    kept_.pop_back();
  }

 private:
  std::size_t below(std::size_t bound) { return random_() % bound; }

  /// The largest request that must fit.
  std::size_t room() const {
    const std::size_t usable = limit_ - limit_ / 50;
    return (usable - std::min(usable, touched_.size() * page_ + inner_bytes_)) / page_ * page_;
  }

  Allocation allocate(std::size_t bytes) {
    Allocation block = runtime_.allocate(bytes, streams_[below(8) == 0 ? 1 : 0]);
    count(block, 1);
    return block;
  }

  void free(Allocation& block) {
    count(block, -1);
    block.reset();
  }

  /// Only the pages at a block's ends can be shared.
  void count(const Allocation& block, int change) {
    if (block.size() == 0) return;
    const auto start = reinterpret_cast<std::uintptr_t>(block.data());
    const std::size_t first = start / page_;
    const std::size_t last = (start + block.size() - 1) / page_;
    for (const std::size_t page : {first, last}) {
      touched_[page] += change;
      if (touched_[page] == 0) touched_.erase(page);
    }
    const std::size_t inner = (last - std::min(last, first + 1)) * page_;
    inner_bytes_ = change > 0 ? inner_bytes_ + inner : inner_bytes_ - inner;
  }

  Runtime& runtime_;
  std::size_t page_;
  std::size_t limit_ = runtime_.stats().limit;
  std::mt19937_64 random_;
  std::vector<Stream> streams_{runtime_.make_stream(), runtime_.framework_stream(StreamHandle::process_default)};
  std::vector<Allocation> kept_;
  std::map<std::size_t, int> touched_;
  std::size_t inner_bytes_ = 0;
};

using Holes = Simulated;

TEST_F(Holes, SmallSurvivorsAmongHugeBlocksNeverCauseAnOom) {
  Runtime& runtime = start({}, {.capacity = 200_MiB});
  Hoarder program{runtime, 1};
  for (int round = 0; round < 10'000; ++round) ASSERT_NO_THROW(program.round()) << "in round " << round;
  EXPECT_GT(device->page_counts().ranges, 1) << "the large zone never ran out of addresses";
  const std::size_t named_zones = 37 * 200_MiB;
  EXPECT_LE(device->page_counts().peak_addresses, named_zones + 11 * 200_MiB);
}

TEST_F(Holes, NorDoTheyWithLargePages) {
  Runtime& runtime = start({}, {.capacity = 16_GiB});
  Hoarder program{runtime, 2};
  for (int round = 0; round < 300; ++round) ASSERT_NO_THROW(program.round()) << "in round " << round;
  EXPECT_GT(device->page_counts().large, 0);
}

TEST_F(Holes, ASurvivorOnEveryLargePagePutsUnderTwoPercentOutOfReach) {
  Runtime& runtime = start({}, {.capacity = 16_GiB});
  const Stream stream = runtime.make_stream();
  busy(16_GiB, stream);
  std::vector<Allocation> blocks(16_GiB / 2_MiB);
  for (Allocation& block : blocks) block = runtime.allocate(2_MiB, stream);
  for (std::size_t block = 0; block < blocks.size(); ++block) {
    if (block % 4 != 0) blocks[block].reset();
  }
  EXPECT_NO_THROW(busy(12_GiB - 16_GiB / 50, stream));
}

TEST_F(Holes, TrimReleasesTheAddressesThatWereAdded) {
  Runtime& runtime = start({}, {.capacity = 200_MiB});
  {
    Hoarder program{runtime, 3};
    for (int round = 0; round < 10'000 && device->page_counts().ranges == 1; ++round) program.round();
  }
  ASSERT_GT(device->page_counts().ranges, 1);
  runtime.trim();
  EXPECT_THAT(device->leaks(), testing::Contains("1 range is still held"));
}

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)  // they reserve terabytes of addresses themselves

[[noreturn]] void allocate_under_a_ulimit() {
  std::size_t pages_in_use = 0;
  std::ifstream{"/proc/self/statm"} >> pages_in_use;
  const rlim_t most = pages_in_use * static_cast<std::size_t>(getpagesize()) + 4_GiB;
  const rlimit addresses{most, most};
  setrlimit(RLIMIT_AS, &addresses);

  Runtime runtime{make_host_device(128_GiB), {}};
  const Stream stream = runtime.make_stream();
  std::vector<Allocation> survivors;
  for (const std::size_t bytes : {1_KiB, 2500_MiB, 3_GiB}) {
    runtime.allocate(bytes, stream).reset();
    survivors.push_back(runtime.allocate(2_MiB, stream));
  }
  for (const std::size_t bytes : {512_KiB, 30_MiB}) {
    std::vector<Allocation> blocks(2_GiB / bytes);
    for (Allocation& block : blocks) block = runtime.allocate(bytes, stream);
    runtime.validate();
  }
  diagnose(message_of<OutOfMemory>([&] { return runtime.allocate(5_GiB, stream); }));
  _exit(0);
}

TEST(HolesDeathTest, UnderAUlimitAddressesAreReservedAsTheyAreNeeded) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(allocate_under_a_ulimit(), testing::ExitedWithCode(0), "cause +the process has no more addresses");
}

#endif

}  // namespace
}  // namespace tidemark::test

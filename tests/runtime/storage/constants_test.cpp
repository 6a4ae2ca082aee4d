#include <array>
#include <latch>
#include <optional>
#include <thread>

#include "tidemark/constant_cache.hpp"
#include "tidemark/devices.hpp"
#include "tidemark/profiler.hpp"
#include "tidemark/workspace.hpp"

#include "runtime/storage/support.hpp"

namespace tidemark::test {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

class Constants : public Storage {
 protected:
  std::uint64_t id_of(ConstantCache& cache, int value) { return cache.get(std::array{value}, stream()).info().id; }
};

TEST_F(Constants, AreUploadedOnceAndNeverWritten) {
  ConstantCache cache{runtime};
  const Buffer<float> first = cache.get(std::array{1.0F, 2.0F}, stream());
  const Stream other = runtime.make_stream("other");
  const Buffer<float> second = cache.get(std::vector{1.0F, 2.0F}, other);
  device->launch(other.handle(), second.read(other).data(), 8, Access::read);

  EXPECT_EQ(first.info().id, second.info().id);
  EXPECT_EQ(first.info().status, BufferStatus::constant);
  EXPECT_EQ(runtime.buffer_stats().uploaded_bytes, 8);
  EXPECT_THAT(values_of<float>(second), ElementsAre(1, 2));
  EXPECT_THAT(cache.stats(), FieldsAre(1, 1, 1, 512));
  EXPECT_REFUSED(first.write(host), "is constant");
}

TEST_F(Constants, DifferByTypeLengthAndBits) {
  ConstantCache cache{runtime};
  cache.get(std::array{0.0F}, stream());
  cache.get(std::array{-0.0F}, stream());
  cache.get(std::array{0.0F, 0.0F}, stream());
  cache.get(std::array{0}, stream());
  cache.get(std::vector<float>{}, stream());
  EXPECT_THAT(cache.stats(), FieldsAre(0, 5, 5, 4 * 512));
}

TEST_F(Constants, TheLeastRecentlyUsedGoesFirst) {
  ConstantCache cache{runtime, 1024};
  const std::uint64_t one = id_of(cache, 1);
  const std::uint64_t two = id_of(cache, 2);
  id_of(cache, 1);
  id_of(cache, 3);
  EXPECT_EQ(cache.stats().bytes, 1024);
  EXPECT_EQ(id_of(cache, 1), one);
  EXPECT_NE(id_of(cache, 2), two);
}

TEST_F(Constants, OneOverTheBoundIsServedButEvictsNothing) {
  ConstantCache cache{runtime, 1024};
  id_of(cache, 1);
  const std::vector<int> large(257, 7);
  EXPECT_EQ(values_of<int>(cache.get(large, stream())), large);
  EXPECT_THAT(cache.stats(), FieldsAre(0, 2, 1, 512));
}

TEST_F(Constants, APurgeIsSafeWhileAKernelUsesAnEntry) {
  ConstantCache cache{runtime};
  const Buffer<int> result = runtime.buffer<int>(1);
  {
    const auto constant = cache.get(std::array{42}, stream()).read(stream());
    device->copy(result.overwrite(stream()).data(), constant.data(), sizeof(int), stream().handle());
  }
  const std::size_t waits = device->host_waits();
  cache.purge();
  EXPECT_EQ(device->host_waits(), waits);
  EXPECT_THAT(cache.stats(), FieldsAre(0, 1, 0, 0));

  // These would take the entry's memory, if it were free already.
  const Stream other = runtime.make_stream("other");
  for (int value = 0; value < 8; ++value)
    device->launch(other.handle(), cache.get(std::array{value}, other).read(other).data(), 4, Access::read);
  other.synchronize();
  EXPECT_THAT(values_of<int>(result), ElementsAre(42));
}

TEST_F(Constants, AreNeverInAWorkspace) {
  ConstantCache cache{runtime};
  const Workspace workspace{runtime, "step"};
  {
    const WorkspaceScope scope = workspace.enter(stream());
    EXPECT_EQ(cache.get(std::array{3}, stream()).info().workspace, std::nullopt);
  }
  EXPECT_THAT(values_of<int>(cache.get(std::array{3}, stream())), ElementsAre(3));
  EXPECT_EQ(cache.stats().hits, 1);
}

TEST_F(Constants, AreDroppedBeforeAnythingIsSpilled) {
  ConstantCache cache{runtime};
  cache.get(std::vector<char8_t>(4_MiB), stream());
  const AnyBuffer idle = runtime.buffer<char8_t>(4_MiB, {.zeroed = true});
  std::ignore = idle.write_bytes(stream());

  const Allocation block = runtime.allocate(4_MiB, stream());
  EXPECT_EQ(cache.stats().bytes, 0);
  EXPECT_EQ(runtime.buffer_stats().spills, 0);
}

TEST_F(Constants, AnUploadMayDropItsOwnCache) {
  ConstantCache cache{runtime};
  for (const char8_t fill : {u8'a', u8'b', u8'c'}) cache.get(std::vector<char8_t>(4_MiB, fill), stream());
  EXPECT_THAT(cache.stats(), FieldsAre(0, 3, 1, 4_MiB));
}

TEST_F(Constants, AFailedUploadLeavesNoEntry) {
  ConstantCache cache{runtime};
  device->fail_call(1);
  EXPECT_THROW(id_of(cache, 5), SystemError);
  EXPECT_EQ(cache.stats().entries, 0);
  EXPECT_THAT(values_of<int>(cache.get(std::array{5}, stream())), ElementsAre(5));
}

TEST_F(Constants, RefuseBadInput) {
  ConstantCache cache{runtime};
  Runtime elsewhere{make_host_device(8_MiB, 1), {}};
  EXPECT_REFUSED(cache.get(std::array{1}, elsewhere.make_stream()), "another");
  EXPECT_REFUSED(cache.get(ElementType::f32, Bytes(6), stream()), "6 bytes are not a whole number of f32");
}

TEST(ConstantsOnHost, RacingLookupsBuildOneEntry) {
  constexpr std::size_t threads = 8;
  constexpr std::size_t rounds = 50;
  Runtime runtime{make_host_device(64_MiB), {}};
  ConstantCache cache{runtime};
  std::array<std::array<std::uint64_t, rounds>, threads> ids{};
  std::latch start{threads};
  {
    std::vector<std::jthread> racers;
    racers.reserve(threads);
    for (auto& seen : ids) {
      racers.emplace_back([&] {
        const Stream stream = runtime.make_stream();
        start.arrive_and_wait();
        for (std::size_t i = 0; i < rounds; ++i) seen[i] = cache.get(std::array{i}, stream).info().id;
      });
    }
  }
  EXPECT_THAT(ids, testing::Each(ids[0]));
  EXPECT_THAT(cache.stats(), FieldsAre((threads - 1) * rounds, rounds, rounds, rounds * 512));
}

TEST(ConstantsOnHost, LookupsRacePurgesAndPressure) {
  Runtime runtime{make_host_device(64_MiB), {.limit = 8_MiB}};
  ConstantCache cache{runtime};
  const Stream stream = runtime.make_stream();
  const std::jthread presser{[&] {
    const Allocation most = runtime.allocate(4_MiB, stream);
    for (int i = 0; i < 100; ++i) {
      EXPECT_THROW(std::ignore = runtime.allocate(6_MiB, stream), OutOfMemory);
      cache.purge();
    }
  }};
  for (int i = 0; i < 500; ++i) EXPECT_THAT(values_of<int>(cache.get(std::array{i % 7}, stream)), ElementsAre(i % 7));
}

TEST(ConstantsOnHost, AppearInTheMetricsEvenPastTheirRuntime) {
  std::optional<Runtime> runtime{std::in_place, make_host_device(8_MiB, 7), RuntimeOptions{}};
  ConstantCache cache{*runtime};
  const Stream stream = runtime->make_stream();
  runtime.reset();
  for (const int value : {1, 2, 1, 1, 1}) cache.get(std::array{value}, stream);

  const std::string text = metrics_text();
  EXPECT_THAT(text, HasSubstr(R"(tidemark_cache_hits_total{device="host:7",cache="constants"} 3)"));
  EXPECT_THAT(text, HasSubstr(R"(tidemark_cache_misses_total{device="host:7",cache="constants"} 2)"));
  EXPECT_THAT(text, HasSubstr("tidemark_cache_bytes{device=\"host:7\",cache=\"constants\"} 1024"));
  EXPECT_THAT(text, HasSubstr("tidemark_cache_entries{device=\"host:7\",cache=\"constants\"} 2"));
}

}  // namespace
}  // namespace tidemark::test

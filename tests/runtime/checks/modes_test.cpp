// What becomes of a verdict: the modes, the sites, the report and the metric.

#include <thread>

#include <fmt/format.h>

#include "tidemark/checks.hpp"
#include "tidemark/devices.hpp"
#include "tidemark/profiler.hpp"

#include "locality/check_state.hpp"
#include "runtime/allocator/simulated.hpp"
#include "support/process.hpp"

namespace tidemark::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using Where = std::source_location;

using LocalityModes = Simulated;

std::string place(Where where) { return fmt::format("{}:{}", where.file_name(), where.line()); }

TEST_F(LocalityModes, OffAsksNobodyAndCountsNothing) {
  const ScopedVariable variable{"TIDEMARK_CHECK_LOCALITY", "off"};
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const std::size_t calls = device->calls();
  EXPECT_EQ(check_locality(&calls, 1, stream), Locality::unknown);
  EXPECT_EQ(device->calls(), calls);
  EXPECT_THAT(locality_sites(runtime), IsEmpty());

  set_locality_mode(runtime, LocalityMode::count);
  EXPECT_EQ(check_locality(&calls, 1, stream), Locality::pageable);
}

TEST_F(LocalityModes, ThrowNamesTheSiteTheVerdictAndTheLabel) {
  const ScopedVariable variable{"TIDEMARK_CHECK_LOCALITY", "throw"};
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream("compute");
  const Allocation block = runtime.allocate(1000, stream, "weights");
  const void* const inside = block.as<char>() + 600;
  const Where where = Where::current();

  EXPECT_EQ(check_locality(inside, 400, stream, where), Locality::local);
  EXPECT_EQ(
      message_of<CheckFailed>([&] { check_locality(inside, 401, stream, where); }),
      fmt::format("{}: stream \"compute\" on simulator:0 cannot use 401 bytes at {}: out_of_bounds, at offset 600 "
                  "of a block of 1000 bytes labelled \"weights\"",
                  place(where), inside));
  EXPECT_THAT(message_of<CheckFailed>([&] { check_locality(&where, 1, stream); }), testing::EndsWith(": pageable"));
  EXPECT_EQ(locality_sites(runtime).at(0).count(Locality::out_of_bounds), 1U);
}

TEST_F(LocalityModes, ABadVariableNamesItself) {
  const ScopedVariable variable{"TIDEMARK_CHECK_LOCALITY", "loud"};
  EXPECT_EQ(message_of<InvalidInput>([&] { start(); }),
            "TIDEMARK_CHECK_LOCALITY: \"loud\" is not off, pointers, count or throw");
}

TEST_F(LocalityModes, CountsReachTheReportAndTheMetrics) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Allocation block = runtime.allocate(100, stream, "weights");
  const Where good = Where::current();
  const Where bad = Where::current();
  check_locality(block.data(), 100, stream, good);
  for (const std::size_t bytes : {100U, 101U, 102U}) check_locality(block.data(), bytes, stream, bad);

  EXPECT_EQ(locality_report(runtime), fmt::format("Pointers checked on simulator:0:\n"
                                                  "  {}: 1 local, 2 out_of_bounds (\"weights\")\n"
                                                  "  {}: 1 local\n"
                                                  "Buffers that keep bouncing between host and device: none\n",
                                                  place(bad), place(good)));
  const std::string metrics = metrics_text();
  EXPECT_THAT(metrics, HasSubstr("\ntidemark_locality_checks_total{device=\"simulator:0\",verdict=\"local\"} 2\n"));
  EXPECT_THAT(metrics, HasSubstr("verdict=\"out_of_bounds\"} 2\n"));
  EXPECT_THAT(metrics, HasSubstr("verdict=\"freed\"} 0\n"));
}

TEST_F(LocalityModes, TheReportListsBuffersThatBounce) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Buffer<float> buffer = runtime.buffer<float>(256, {.label = "loss", .zeroed = true});
  const Where where = Where::current();
  for (int step = 0; step < 20; ++step) {
    std::ignore = buffer.write(stream);
    std::ignore = buffer.write(host, where);
  }
  EXPECT_THAT(locality_report(runtime),
              testing::ContainsRegex(fmt::format(":{}: [0-9.]+ KiB in [0-9]+ copies of \"loss\"", where.line())));
}

TEST(LocalitySites, AreBoundedAndLoseNoCount) {
  const Diagnostics said;
  detail::CheckState state;
  for (std::uint32_t line = 1; line <= LocalitySite::max_count + 10; ++line)
    state.count("a.cpp", line, Locality::freed, {});
  state.count("a.cpp", 7, Locality::freed, {});
  const std::vector<LocalitySite> sites = state.sites();
  ASSERT_EQ(sites.size(), LocalitySite::max_count + 1);
  EXPECT_THAT(said.messages, testing::ElementsAre(testing::HasSubstr("1,024 lines that check locality")));
  EXPECT_THAT(sites[0].file, IsEmpty());
  EXPECT_EQ(sites[0].count(Locality::freed), 10U);
  EXPECT_EQ(sites[1].line, 7U);
  EXPECT_EQ(sites[1].count(Locality::freed), 2U);
}

TEST(LocalitySites, CountEveryCheckWhileThreadsAllocate) {
  Runtime runtime{make_host_device(256_MiB), {}};
  {
    const auto work = [&] {
      const Stream stream = runtime.make_stream();
      for (std::size_t step = 0; step < 500; ++step) {
        const Allocation block = runtime.allocate(step % 2 == 0 ? 2_KiB : 2_MiB, stream);
        check_locality(block.as<char>() + step, 1_KiB, stream);
      }
    };
    const std::jthread first{work};
    const std::jthread second{work};
  }
  EXPECT_EQ(locality_sites(runtime).at(0).count(Locality::local), 1000U);
}

}  // namespace
}  // namespace tidemark::test

#include "cupti/kernels/launch_correlator.hpp"

#include <string>

#include <gtest/gtest.h>

#include "cupti/kernels/names.hpp"

namespace tidemark::kernels {
namespace {

kernels::ActivityRecord run_of(std::uint32_t correlation, std::uint64_t end = 200,
                               std::string_view symbol = "_Z4stepPf") {
  return {
      .correlation = Correlation{correlation}, .symbol = symbol, .device = 1, .stream = 7, .start = 100, .end = end};
}

Work work_of(LaunchCorrelator& correlator, const ActivityRecord& run) {
  return correlator.correlate(run).value_or(Work{});
}

TEST(KernelNames, LoseTheirReturnTypeParametersAndNamespaces) {
  EXPECT_EQ(short_name("_Z4stepPf"), "step");
  EXPECT_EQ(short_name("_ZN3lab12_GLOBAL__N_15delayEj"), "delay");
  // void lab::map<4, lab::Add<unsigned int>, std::array<char const*, 3ul> >(int)
  EXPECT_EQ(short_name("_ZN3lab3mapILi4ENS_3AddIjEESt5arrayIPKcLm3EEEEvi"),
            "map<4, Add<unsigned int>, array<char*, 3ul>>");
  // void lab::fold<(lab::Mode)1>()
  EXPECT_EQ(short_name("_ZN3lab4foldILNS_4ModeE1EEEvv"), "fold<1>");
  // std::enable_if<true, void>::type scan<float>(float*)
  EXPECT_EQ(short_name("_Z4scanIfENSt9enable_ifILb1EvE4typeEPT_"), "scan<float>");
}

TEST(KernelNames, LoseConstOnlyWhereItIsAWord) {
  EXPECT_EQ(short_name("_Z13constant_fillIfEvPT_"), "constant_fill<float>");
  // void fill<int, constants::One>()
  EXPECT_EQ(short_name("_Z4fillIiN9constants3OneEEvv"), "fill<int, One>");
  // void fill<int const, char const* const*>()
  EXPECT_EQ(short_name("_Z4fillIKiPKPKcEvv"), "fill<int, char**>");
}

TEST(KernelNames, ALambdaIsNamedAfterItsFunction) {
  // void each<lab::clamp(int)::{lambda()#1}::operator()() const::{lambda(float)#1}, int>(int)
  EXPECT_EQ(short_name("_Z4eachIZZN3lab5clampEiENKUlvE_clEvEUlfE_iEvi"), "each<clamp, int>");
}

TEST(KernelNames, WhatIsNotCppStaysAsItIsWithinTheLimit) {
  for (const char* name : {"f", "triton_poi_fused_add_0", "_Znonsense", "a b::c(d)"}) EXPECT_EQ(short_name(name), name);
  EXPECT_EQ(short_name(""), "(unnamed kernel)");
  EXPECT_EQ(short_name(std::string(1000, 'k')), std::string(max_name_bytes - 3, 'k') + "...");
}

TEST(Translation, EveryRunOfAGraphGetsItsLaunch) {
  LaunchCorrelator correlator;
  correlator.note(Correlation{5}, {.origin = {.label = "gemm"}, .thread = 4711, .time = 90});
  correlator.note(Correlation{6}, {.origin = {.label = "add"}, .thread = 1, .time = 95});
  for (int node = 0; node < 2; ++node) {
    const Work work = work_of(correlator, run_of(5));
    EXPECT_TRUE(work.name == "step" && work.device == "cuda:1" && work.stream == 7 && work.end == 200);
    EXPECT_TRUE(work.launch.origin.label == "gemm" && work.launch.thread == 4711 && work.launch.time == 90);
  }
}

TEST(Translation, ARunWithNoLaunchHasNoOwnerAndOneWithNoTimesIsLeftOut) {
  LaunchCorrelator correlator;
  correlator.note(Correlation{2}, {.time = 90});
  const Work work = work_of(
      correlator,
      {.correlation = Correlation{1}, .kind = Kind::copy, .from = "pinned", .to = "device", .start = 1, .end = 1});
  EXPECT_EQ(work.name.text(), "copy pinned to device");
  EXPECT_TRUE(work.launch.time == 0 && work.launch.origin.where.line() == 0);
  EXPECT_FALSE(correlator.correlate(run_of(1, 0)));
  EXPECT_FALSE(correlator.correlate({}));
}

TEST(Translation, WhatItRemembersIsBounded) {
  LaunchCorrelator correlator;
  for (std::uint32_t id = 0; id <= LaunchCorrelator::max_launches; ++id) correlator.note(Correlation{id}, {.time = 90});
  EXPECT_EQ(work_of(correlator, run_of(0)).launch.time, 0);
  EXPECT_EQ(work_of(correlator, run_of(1)).launch.time, 90);

  // Under many stems, as too many names that differ only in a number would share a label.
  for (std::size_t count = 1; count < LaunchCorrelator::max_symbols; ++count) {
    correlator.correlate(run_of(1, 200, std::string(1 + count % 8, 'k') + std::to_string(count)));
  }
  EXPECT_EQ(work_of(correlator, run_of(1, 200, "k16376")).name.text(), "k16376");
  EXPECT_EQ(work_of(correlator, run_of(1, 200, "new")).name.text(), "(other kernels)");
}

}  // namespace
}  // namespace tidemark::kernels

#include <atomic>
#include <latch>
#include <stdexcept>

#include "compute/async_memo.hpp"
#include "compute/navigator.hpp"
#include "viewer/support.hpp"

namespace tidemark::viewer {
namespace {

Navigator over(Interval extent, bool growing) {
  Navigator navigator;
  navigator.set_extent(extent, growing);
  return navigator;
}

TEST(ViewerNavigator, APauseHoldsTheCursorAndTheViewUntilItEnds) {
  Navigator navigator = over({0s, 10s}, true);
  navigator.toggle_pause();
  navigator.set_extent({0s, 20s}, true);
  EXPECT_EQ(navigator.cursor(), 10s);
  EXPECT_EQ(navigator.view(), (Interval{0s, 10s}));

  navigator.toggle_pause();
  navigator.set_extent({0s, 30s}, true);
  EXPECT_EQ(navigator.cursor(), 30s);
  EXPECT_EQ(navigator.view(), (Interval{0s, 30s}));
}

TEST(ViewerNavigator, AZoomedViewFollowsTheEndAtItsOwnLength) {
  Navigator navigator = over({0s, 10s}, true);
  navigator.zoom(0.2, 3s);
  navigator.set_extent({0s, 15s}, true);
  EXPECT_EQ(navigator.view(), (Interval{13s, 15s}));
}

TEST(ViewerNavigator, ZoomKeepsItsPointAndStaysWithinTheExtent) {
  Navigator navigator = over({0s, 10s}, false);
  navigator.zoom(0.5, 2s);
  EXPECT_EQ(navigator.view(), (Interval{1s, 6s}));
  navigator.pan(5);
  EXPECT_EQ(navigator.view(), (Interval{5s, 10s}));
  for (int step = 0; step < 100; ++step) navigator.zoom(0.5, 7s);
  EXPECT_GT(navigator.view().end, navigator.view().begin);
  navigator.zoom(1e12, 7s);
  EXPECT_EQ(navigator.view(), navigator.extent());
}

TEST(ViewerNavigator, TheCursorRestsOnlyUntilItIsMoved) {
  Navigator navigator = over({0s, 10s}, false);
  navigator.rest_at(4s);
  EXPECT_EQ(navigator.cursor(), 4s);
  navigator.move_cursor(1h);
  navigator.rest_at(4s);
  EXPECT_EQ(navigator.cursor(), 10s);
}

TEST(ViewerNavigator, WhatIsForgottenTakesTheCursorAndTheMarkAlong) {
  Navigator navigator = over({0s, 10s}, true);
  navigator.move_cursor(2s);
  navigator.set_mark(1s);
  navigator.set_extent({5s, 20s}, true);
  EXPECT_EQ(navigator.cursor(), 5s);
  EXPECT_EQ(navigator.mark(), 5s);
  EXPECT_EQ(navigator.view(), (Interval{5s, 15s}));
}

TEST(ViewerNavigator, ARecordingPlaysFromTheStartOfTheViewToItsEnd) {
  Navigator navigator = over({0s, 1s}, false);
  navigator.toggle_pause();
  navigator.play_for(5);
  EXPECT_EQ(navigator.cursor(), 500ms);
  navigator.play_for(60);
  EXPECT_EQ(navigator.cursor(), 1s);
  EXPECT_FALSE(navigator.playing());
}

struct Gate {
  std::latch open{1};
  std::atomic<int> passes = 0;
};

int doubled(Gate& gate, int number) {
  gate.open.wait();
  ++gate.passes;
  if (number < 0) throw std::runtime_error{"negative"};
  return 2 * number;
}

TEST(ViewerDerived, NeverWaitsAndSkipsTheArgumentsThatCameAndWent) {
  Worker worker;
  AsyncMemo<doubled> derived;
  const auto gate = std::make_shared<Gate>();
  for (int number = 1; number <= 10; ++number) EXPECT_EQ(derived.get(worker, gate, number), nullptr);

  gate->open.count_down();
  for (const int expected : {2, 20, 20, 20}) {
    worker.wait_until_idle();
    EXPECT_EQ(*derived.get(worker, gate, 10), expected);
  }
  EXPECT_EQ(gate->passes, 2);
}

TEST(ViewerDerived, AFailureIsReportedAndLeavesTheLastResult) {
  Worker worker;
  AsyncMemo<doubled> derived;
  const auto gate = std::make_shared<Gate>();
  gate->open.count_down();
  for (const int number : {1, -1, -1, -1}) {
    derived.get(worker, gate, number);
    worker.wait_until_idle();
  }
  EXPECT_EQ(*derived.value(), 2);
  EXPECT_EQ(worker.failure(), "negative");
  EXPECT_EQ(gate->passes, 2);
}

}  // namespace
}  // namespace tidemark::viewer

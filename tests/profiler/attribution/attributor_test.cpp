#include "frameworks/attribution/attributor.hpp"

#include <chrono>
#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "frameworks/attribution/wakeups.hpp"

namespace tidemark::frameworks::attribution {
namespace {

using events::Attribution;
using events::FramePath;
using testing::ElementsAre;

FramePath users(std::uint32_t line, FramePath caller = {}) {
  return events::extend_frames(caller, {"model.py", "forward", line, true});
}

FramePath library(std::string_view function, FramePath caller = {}) {
  return events::extend_frames(caller, {"torch.py", function, 1});
}

std::uint32_t line_of(const Attribution& attribution) {
  return events::frame_node(events::frame_node(attribution.frames).users).info.line;
}

/// The outermost first.
std::vector<std::string> stack_of(const Attribution& attribution) {
  std::vector<std::string> frames;
  for (FramePath path = attribution.frames; path != FramePath{}; path = events::frame_node(path).caller) {
    const events::FrameInfo& frame = events::frame_node(path).info;
    frames.insert(frames.begin(), frame.is_users ? fmt::format("line {}", frame.line) : std::string{frame.function});
  }
  return frames;
}

/// One of PyTorch's threads.
class TorchThread final : public Autograd {
 public:
  TorchThread(Attributor& attributor, std::uint64_t id) : attributor_{attributor}, id_{id} {}

  std::uint64_t thread() const noexcept override { return id_; }
  std::uint64_t nodes_made() const noexcept override { return made_; }
  int pass() const noexcept override { return pass_; }
  std::optional<NodeId> running_node() const noexcept override { return running_; }

  NodeId make_node() { return {id_, made_++}; }

  Attribution allocate(FramePath frames = {}, const void* module = nullptr) {
    return events::attribution_of(attributor_.attribute(*this, state_, {frames, module}));
  }

  NodeId run_op(FramePath frames, const void* module = nullptr) {
    const NodeId node = make_node();
    allocate(frames, module);
    return node;
  }

  TorchThread& running(std::optional<NodeId> node, int in_pass = 0) {
    running_ = node;
    pass_ = in_pass;
    return *this;
  }

 private:
  Attributor& attributor_;
  Attributor::Thread state_;
  std::uint64_t id_;
  std::uint64_t made_ = 0;
  int pass_ = no_pass;
  std::optional<NodeId> running_;
};

class Attributing : public testing::Test {
 protected:
  Attributing() {
    attributor->modules().set(&attention, "Net.attention");
    attributor->modules().set(&mlp, "Net.mlp");
    attributor->backward_began(users(99));
  }

  const int attention = 0;
  const int mlp = 0;
  const std::unique_ptr<Attributor> attributor = std::make_unique<Attributor>();
  TorchThread forward{*attributor, 1};
  TorchThread backward{*attributor, 2};
};

TEST_F(Attributing, ActivationsAreInAModuleOrInAnOpThatMadeANode) {
  EXPECT_EQ(forward.allocate(users(1)), (Attribution{users(1), Category::other}));
  EXPECT_EQ(forward.allocate(users(2), &mlp), (Attribution{users(2), Category::activations, "Net.mlp"}));
  forward.make_node();
  EXPECT_EQ(forward.allocate(users(3)).category, Category::activations);
  EXPECT_EQ(forward.allocate(users(3)).category, Category::activations);
  EXPECT_EQ(forward.allocate(users(4)).category, Category::other);
  EXPECT_EQ(forward.allocate(users(3)).category, Category::other);
}

TEST_F(Attributing, ALoopSeesItsModulesRenamedAndForgotten) {
  const auto modules_in_a_pass = [&] {
    return std::vector{forward.allocate(users(41), &attention).module.text(),
                       forward.allocate(users(41), &mlp).module.text()};
  };
  for (int pass = 0; pass < 3; ++pass) EXPECT_THAT(modules_in_a_pass(), ElementsAre("Net.attention", "Net.mlp"));
  attributor->modules().set(&attention, "Net.renamed");
  EXPECT_THAT(modules_in_a_pass(), ElementsAre("Net.renamed", "Net.mlp"));
  attributor->modules().erase(&mlp);
  EXPECT_EQ(forward.allocate(users(41), &mlp).module.text(), "");
}

TEST_F(Attributing, BackwardHasTheForwardLineAndModuleButAStackOfItsOwn) {
  const NodeId first = forward.run_op(library("linear", users(1)), &attention);
  const NodeId second = forward.run_op(users(2), &mlp);
  forward.allocate(users(3));

  EXPECT_EQ(line_of(backward.running(second).allocate()), 2);
  const Attribution found = backward.running(first).allocate();
  EXPECT_THAT(stack_of(found), ElementsAre("line 1", "linear", "backward"));
  EXPECT_EQ(found.module.text(), "Net.attention");
  EXPECT_EQ(found.category, Category::activations);
  EXPECT_EQ(backward.allocate(), found);
}

TEST_F(Attributing, AViewGoesWithTheNextOpThatAllocates) {
  forward.run_op(users(1));
  const NodeId view = forward.make_node();
  forward.run_op(users(2));
  EXPECT_EQ(line_of(backward.running(view).allocate()), 2);
}

TEST_F(Attributing, ThreadsNumberTheirNodesApart) {
  TorchThread other{*attributor, 3};
  const NodeId ours = forward.run_op(users(1));
  const NodeId theirs = other.run_op(users(2));
  ASSERT_EQ(ours.sequence, theirs.sequence);
  EXPECT_EQ(line_of(backward.running(ours).allocate()), 1);
  EXPECT_EQ(line_of(backward.running(theirs).allocate()), 2);
}

TEST_F(Attributing, AccumulateGradGoesWithTheNodeBeforeItInTheSamePass) {
  const NodeId accumulate{1, NodeId::unnumbered};
  backward.running(forward.run_op(users(1), &mlp)).allocate();
  EXPECT_EQ(backward.running(accumulate).allocate().module.text(), "Net.mlp");
  EXPECT_EQ(line_of(backward.running(accumulate, 1).allocate()), 99);
}

TEST_F(Attributing, AnUnknownNodeHasTheLineOfTheBackwardCall) {
  const NodeId old = forward.run_op(users(1));
  const FramePath later = users(2);
  for (std::size_t i = 0; i < NodeOrigins::capacity; ++i) {
    forward.make_node();
    if (i % 1024 == 1023) forward.allocate(later);
  }
  EXPECT_THAT(stack_of(backward.running(old).allocate()), ElementsAre("line 99", "backward"));
  EXPECT_EQ(line_of(backward.running(forward.make_node()).allocate()), 99);
  EXPECT_EQ(line_of(backward.running(std::nullopt).allocate()), 99);
}

TEST_F(Attributing, AHookHasItsOwnLineAndTheNodesModule) {
  const Attribution found = backward.running(forward.run_op(users(1), &mlp)).allocate(users(7, library("apply")));
  EXPECT_THAT(stack_of(found), ElementsAre("line 1", "backward", "apply", "line 7"));
  EXPECT_EQ(found.module.text(), "Net.mlp");
}

TEST_F(Attributing, APassOnTheCallingThreadLeavesOutTheCallersFramesAndModule) {
  const NodeId node = forward.run_op(users(1), &mlp);
  const FramePath engine = library("_engine_run_backward", users(5, library("_call_impl")));
  const Attribution found = forward.running(node).allocate(engine, &attention);
  EXPECT_THAT(stack_of(found), ElementsAre("line 1", "backward"));
  EXPECT_EQ(found.module.text(), "Net.mlp");
}

TEST_F(Attributing, ARecomputationHasItsOwnModuleAndSoDoesItsInnerPass) {
  const NodeId checkpoint = forward.run_op(users(1), &attention);
  const NodeId recomputed = backward.running(checkpoint).run_op(users(8, library("_call_impl")), &mlp);
  const Attribution found = backward.running(recomputed, 1).allocate(library("_engine_run_backward"));
  EXPECT_EQ(line_of(found), 8);
  EXPECT_EQ(found.module.text(), "Net.mlp");
}

TEST_F(Attributing, GeneratedCodeInBackwardHasItsSourceOnce) {
  const std::vector<events::FrameInfo> source{{"model.py", "forward", 20, true}, {"model.py", "forward", 21, true}};
  events::map_generated_line("generated.py", 3, source);
  const FramePath own = library("mm", events::extend_frames({}, {"generated.py", "call", 3}));
  EXPECT_THAT(stack_of(backward.running(forward.run_op(users(1))).allocate(own)),
              ElementsAre("line 1", "backward", "call", "line 20", "line 21", "mm"));
}

TEST_F(Attributing, ThreadsRunPassesAtOnce) {
  std::vector<std::jthread> threads;
  for (std::uint32_t id = 10; id < 14; ++id) {
    threads.emplace_back([&, id] {
      TorchThread ops{*attributor, id};
      TorchThread engine{*attributor, id + 10};
      const FramePath line = users(id);
      for (int i = 0; i < 500; ++i) EXPECT_EQ(line_of(engine.running(ops.run_op(line, &mlp)).allocate()), id);
    });
  }
}

TEST(ModulePathsTable, ForgetsAndRenamesAndNeverFillsUpWithTheDead) {
  const auto paths = std::make_unique<ModulePaths>();
  const auto module = [](std::size_t number) { return reinterpret_cast<const void*>(number * 48); };
  const Label kept = "Net.kept";
  const Label passing = "Net.passing";
  paths->set(module(1), passing);
  paths->set(module(1), kept);
  for (std::size_t i = 2; i < 2 * ModulePaths::capacity; ++i) {
    paths->set(module(i), passing);
    if (paths->find(module(i)) != passing) FAIL() << i;
    paths->erase(module(i));
  }
  EXPECT_EQ(paths->find(module(1)), kept);
  EXPECT_EQ(paths->find(module(2)), Label{});
  EXPECT_EQ(paths->find(nullptr), Label{});
}

TEST(WakeupRequests, AreAnsweredOnceAndNotBeforeTheyAreDue) {
  Wakeups wakeups;
  EXPECT_FALSE(wakeups.take_module_call() || wakeups.take_deadline());
  wakeups.request_at_module_call();
  wakeups.request_after(std::chrono::hours{1});
  EXPECT_TRUE(wakeups.take_module_call());
  EXPECT_FALSE(wakeups.take_module_call() || wakeups.take_deadline());
  wakeups.request_after({});
  EXPECT_TRUE(wakeups.take_deadline());
  EXPECT_FALSE(wakeups.take_deadline());
}

}  // namespace
}  // namespace tidemark::frameworks::attribution

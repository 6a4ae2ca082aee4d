#include "bindings/torch/attribution.hpp"

#include <thread>

#include <gtest/gtest.h>

#include "tidemark/scope.hpp"

namespace tidemark::pytorch {
namespace {

thread_local int running_pass = Attribution::no_pass;

int current_pass() { return running_pass; }

template <class Work>
void on_another_thread(int pass, Work work) {
  std::thread{[&] {
    running_pass = pass;
    work();
  }}.join();
}

TEST(Attribution, ALabelIsTheThreadsOwnAndDoesNotOutliveAnAbandonedPass) {
  Attribution attribution{current_pass};
  on_another_thread(7, [&] {
    attribution.set_label("layer (backward)");
    EXPECT_EQ(attribution.label().text(), "layer (backward)");
    on_another_thread(7, [&] { EXPECT_EQ(attribution.label(), Label{}); });
    running_pass = 8;
    EXPECT_EQ(attribution.label(), Label{});
  });
}

TEST(Attribution, OnlyABackwardPassAllocatesUnderTheScopesOfTheThreadThatStartedIt) {
  Attribution attribution{current_pass};
  {
    const Scope step{"step"};
    const ScopePath starters = current_scope();
    attribution.lend_scope();
    on_another_thread(Attribution::no_pass, [&] { EXPECT_EQ(attribution.scope(), ScopePath{}); });
    on_another_thread(1, [&] {
      attribution.lend_scope();
      EXPECT_EQ(attribution.scope(), starters);
      const Scope own{"own"};
      EXPECT_EQ(attribution.scope(), current_scope());
    });
  }
  attribution.lend_scope();
  on_another_thread(2, [&] { EXPECT_EQ(attribution.scope(), ScopePath{}); });
}

}  // namespace
}  // namespace tidemark::pytorch

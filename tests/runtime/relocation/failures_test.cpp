// Each driver call of a move fails in turn. Nothing may be lost or leaked, and the move must work when it is tried
// again.

#include <functional>
#include <tuple>

#include "runtime/relocation/fixture.hpp"

namespace tidemark::test {
namespace {

class FailingDriver : public Relocating, public testing::WithParamInterface<std::tuple<Failure, bool>> {
 protected:
  /// With small pages there is little to copy. Only large ones make blocks that are worth stitching.
  bool is_stitched() const { return std::get<bool>(GetParam()); }
  std::size_t unit() const { return is_stitched() ? 16_MiB : 64_KiB; }

  /// Leaves six of the limit's seven units live.
  void build() {
    open({.limit = 7 * unit(), .overflow = 7 * unit()}, {.page_size = is_stitched() ? unit() : unit() / 2});
    for (std::size_t index = 0; index < 6; ++index) blocks_.push_back(runtime->allocate(unit(), stream()));
    for (const std::size_t index : {0U, 2U, 4U}) blocks_[index].reset();
    blocks_.push_back(runtime->allocate(3 * unit(), stream()));
    runtime->advise(blocks_.back().data(), Advice::cold);
    ASSERT_EQ(device->page_counts().mapped_again != 0, is_stitched());
    for_each_probe([&](std::byte* probe, std::byte value) { device->fill(probe, value, 1, stream().handle()); });
  }

  void for_each_failure(const std::function<void()>& prepare, const std::function<void()>& act,
                        const std::function<void()>& recover) {
    std::size_t call = 1;
    for (bool has_failed = true; has_failed && !HasFailure(); ++call) {
      SCOPED_TRACE(call);
      build();
      prepare();
      device->fail_call(call, std::get<Failure>(GetParam()));
      try {
        act();
      } catch (const Error&) {
        EXPECT_TRUE(device->failure_fired());
      }
      has_failed = device->failure_fired();
      device->fail_call(0);
      runtime->validate();
      recover();
      stream().synchronize();
      for_each_probe([&](const std::byte* probe, std::byte value) {
        device->host_access(probe, 1, Access::read);
        ASSERT_THAT(device->violations(), testing::IsEmpty());
        EXPECT_EQ(*probe, value);
      });
      blocks_.clear();
      TearDown();
    }
    EXPECT_GT(call, 8);
  }

 private:
  void for_each_probe(const std::function<void(std::byte*, std::byte)>& visit) {
    for (int value = 0; const Allocation& block : blocks_) {
      for (std::size_t offset = 0; offset < block.size(); offset += unit() / 2) {
        visit(block.as<std::byte>() + offset, static_cast<std::byte>(++value));
      }
    }
  }

  std::vector<Allocation> blocks_;
};

TEST_P(FailingDriver, InOverflowAndReturn) {
  const auto overflow_and_return = [&] { write(stream(), runtime->allocate(2 * unit(), stream())); };
  for_each_failure([] {}, overflow_and_return, overflow_and_return);
}

TEST_P(FailingDriver, InSleep) {
  for_each_failure([] {}, [&] { runtime->sleep(); }, [&] { runtime->wake(); });
}

TEST_P(FailingDriver, InASleepOfOverflowedMemory) {
  const auto wake = [&] {
    runtime->wake();
    EXPECT_LE(runtime->stats().resident(), 4 * unit());
  };
  for_each_failure([&] { runtime->set_limit(4 * unit()); }, [&] { runtime->sleep(); }, wake);
}

TEST_P(FailingDriver, InWake) {
  for_each_failure([&] { runtime->sleep(); }, [&] { runtime->wake(); }, [&] { runtime->wake(); });
}

TEST_P(FailingDriver, InAWakeThatOverflows) {
  const auto sleep_and_shrink = [&] {
    runtime->sleep();
    runtime->set_limit(4 * unit());
  };
  for_each_failure(sleep_and_shrink, [&] { runtime->wake(); }, [&] { runtime->wake(); });
}

INSTANTIATE_TEST_SUITE_P(, FailingDriver,
                         testing::Values(std::tuple{Failure::error, false}, std::tuple{Failure::out_of_memory, false},
                                         std::tuple{Failure::error, true}));

}  // namespace
}  // namespace tidemark::test

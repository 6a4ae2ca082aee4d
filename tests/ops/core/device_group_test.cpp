#include "tidemark/ops/device_group.hpp"

#include <latch>

#include "tidemark/devices.hpp"

#include "ops/core/buffer_of.hpp"
#include "ops/support/fixture.hpp"
#include "support/process.hpp"

namespace tidemark::test {
namespace {

using ops::DeviceGroup;

class Group : public OpTest {
  // ThreadSanitizer leaves too few addresses for several host devices of the usual size.
  const ScopedVariable capacity_{"TIDEMARK_HOST_CAPACITY", "1GiB"};
};

INSTANTIATE_TEST_SUITE_P(, Group, testing::Values("host", "cuda"), [](const auto& each) { return each.param; });

TEST_P(Group, WorkRunsOnEachDeviceAtOnceAndBoundToIt) {
  const DeviceGroup group{{GetParam(), "host:1", "host:2"}};
  std::latch all_started{3};
  std::array<std::string, 3> bound;
  Tensors results(3);
  group.run_on_each([&](const DeviceGroup::Member& member) {
    all_started.arrive_and_wait();
    bound.at(member.index) = current_device()->info().name;
    results[member.index] = ops::make_tensor(member.runtime, ElementType::i32, {});
    ops::fill(results[member.index], static_cast<double>(member.index), member.stream);
  });
  EXPECT_THAT(bound, testing::ElementsAre(GetParam() + ":0", "host:1", "host:2"));

  group.run_on(0, [&](const DeviceGroup::Member& member) {
    EXPECT_EQ(ops::item<int>(ops::clone(results[2], member.stream)), 2);
    EXPECT_EQ(buffer_of(results[2]).info().device_name, GetParam() + ":0");
  });
}

TEST_P(Group, TheFirstErrorIsThrownOnceAllHaveFinished) {
  const DeviceGroup group{{GetParam(), "host:1"}};
  std::atomic<int> ran = 0;
  const auto fail = [&](const DeviceGroup::Member& member) {
    ++ran;
    throw InvalidInput{"on " + std::to_string(member.index)};
  };
  EXPECT_THAT([&] { group.run_on_each(fail); }, is_refused("on 0"));
  EXPECT_EQ(ran, 2);
  EXPECT_THAT([&] { group.run_on(2, fail); }, is_refused("a group of 2 devices has none at index 2"));
}

TEST(DefaultGroup, HasEveryGpuOrElseTheHost) {
  EXPECT_EQ(DeviceGroup{}.size(), std::max<std::size_t>(list_gpus().size(), 1));
}

}  // namespace
}  // namespace tidemark::test

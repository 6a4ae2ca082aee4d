#include "tidemark/devices.hpp"

#include <thread>

#include "runtime/device/fixture.hpp"
#include "runtime/simulator/simulator.hpp"
#include "support/process.hpp"

namespace tidemark::test {
namespace {

using testing::AllOf;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::Optional;
using testing::StartsWith;
using testing::ThrowsMessage;

TEST(OpenDevice, EveryoneWhoOpensANameSharesOneDevice) {
  const auto device = open_device("host:0");
  EXPECT_EQ(open_device("host"), device);
  EXPECT_NE(open_device("host:1"), device);
  EXPECT_NE(make_host_device(1_GiB), device);
  EXPECT_EQ(open_device("host:7")->info().name, "host:7");
}

TEST(OpenDevice, ADeviceClosesWithItsLastOwner) {
  const std::weak_ptr<Device> device = open_device("host:3");
  EXPECT_TRUE(device.expired());
}

TEST(OpenDevice, QuotesANameThatIsNotADevice) {
  for (const char* name : {"", "gpu:0", "host:", "host:x", "host:-1", "host:0:0", "cuda: 0", "host:99999999999"}) {
    EXPECT_THAT([&] { open_device(name); },
                ThrowsMessage<InvalidInput>(AllOf(HasSubstr(quote(name)), HasSubstr("cuda:N or host:N"))));
  }
}

TEST(OpenDevice, OpensTheListedGpusAndNoMore) {
  const std::vector<std::string> gpus = list_gpus();
  for (const std::string& name : gpus) EXPECT_EQ(open_device(name)->info().name, name);
  const std::string next = "cuda:" + std::to_string(gpus.size());
  EXPECT_THAT([&] { open_device(next); }, ThrowsMessage<InvalidInput>(StartsWith("cannot open " + next + ": ")));
}

TEST(OpenDevice, TheEnvironmentSetsAHostDevicesCapacity) {
  {
    const ScopedVariable unset{"TIDEMARK_HOST_CAPACITY", ""};
    EXPECT_EQ(open_device("host")->info().capacity, 128_GiB);
  }
  const ScopedVariable capacity{"TIDEMARK_HOST_CAPACITY", "48MiB"};
  EXPECT_EQ(open_device("host")->info().capacity, 48_MiB);
}

TEST(OpenDevice, ABadCapacityNamesItsVariable) {
  for (const char* value : {"lots", "0", "10000000TiB"}) {
    const ScopedVariable capacity{"TIDEMARK_HOST_CAPACITY", value};
    EXPECT_THAT([] { open_device("host"); }, ThrowsMessage<InvalidInput>(StartsWith("TIDEMARK_HOST_CAPACITY")));
  }
}

TEST(CurrentDevice, IsTheFirstGpuOrElseTheHost) {
  const ScopedVariable unset{"TIDEMARK_DEVICE", ""};
  EXPECT_EQ(current_device()->info().name, list_gpus().empty() ? "host:0" : "cuda:0");
}

TEST(CurrentDevice, FollowsTheEnvironment) {
  const ScopedVariable chosen{"TIDEMARK_DEVICE", "host:2"};
  EXPECT_EQ(current_device()->info().name, "host:2");
}

TEST(CurrentDevice, ABadChoiceNamesItsVariable) {
  const ScopedVariable chosen{"TIDEMARK_DEVICE", "tpu"};
  EXPECT_THAT(current_device, ThrowsMessage<InvalidInput>(StartsWith("TIDEMARK_DEVICE")));
}

TEST(DeviceBinding, NestsAndHoldsOnlyForItsThread) {
  const ScopedVariable chosen{"TIDEMARK_DEVICE", "host:0"};
  {
    const DeviceBinding outer{open_device("host:1")};
    {
      const DeviceBinding inner{open_device("host:2")};
      EXPECT_EQ(current_device()->info().name, "host:2");
      std::thread{[] { EXPECT_EQ(current_device()->info().name, "host:0"); }}.join();
    }
    EXPECT_EQ(current_device()->info().name, "host:1");
  }
  EXPECT_EQ(current_device()->info().name, "host:0");
}

TEST(DeviceBinding, OneThatFailsChangesNothing) {
  const auto host = open_device("host");
  const DeviceBinding outer{host};
  const auto failing = std::make_shared<Simulator>();
  failing->fail_call(1);
  EXPECT_THROW(const DeviceBinding binding{failing}, SystemError);
  EXPECT_THROW(const DeviceBinding binding{nullptr}, InvalidInput);
  EXPECT_EQ(current_device(), host);
}

TEST(SeveralDevices, EachHasItsOwnCapacityAndKnowsTheOthersMemory) {
  const auto first = make_host_device(8_MiB, 0);
  const auto second = make_host_device(8_MiB, 1);
  const std::byte* const memory = first->allocate(MemoryKind::device, 8_MiB);
  EXPECT_EQ(first->free_bytes(), 0);
  EXPECT_EQ(second->free_bytes(), 8_MiB);
  EXPECT_THAT(first->locate(memory), Optional(FieldsAre(MemoryKind::device, true, false, 8_MiB)));
  EXPECT_THAT(second->locate(memory + 1), Optional(FieldsAre(MemoryKind::device, false, true, 8_MiB - 1)));
}

TEST(SeveralDevices, EachHasItsOwnDefaultStreams) {
  const auto first = make_host_device(8_MiB, 0);
  const auto second = make_host_device(8_MiB, 1);
  for (const StreamHandle stream : {StreamHandle::process_default, StreamHandle::per_thread}) {
    const Gate gate{*first, stream};
    EXPECT_FALSE(first->is_idle(stream));
    EXPECT_TRUE(second->is_idle(stream));
  }
}

}  // namespace
}  // namespace tidemark::test

#include "tidemark/ops/device_group.hpp"

#include <future>

#include <fmt/format.h>

#include "tidemark/call.hpp"
#include "tidemark/devices.hpp"

namespace tidemark::ops {
namespace {

const Call run_call{"ops.run_on", CallKind::api};
const Call each_call{"ops.run_on_each", CallKind::api};

}  // namespace

struct DeviceGroup::Opened {
  Opened(const std::string& name, const RuntimeOptions& options)
      : device{open_device(name)}, runtime{device, options}, stream{runtime.make_stream(name)} {}

  const std::shared_ptr<Device> device;
  Runtime runtime;
  const Stream stream;
};

DeviceGroup::DeviceGroup(std::vector<std::string> names, const RuntimeOptions& options) {
  if (names.empty()) names = list_gpus();
  if (names.empty()) names = {"host:0"};
  for (const std::string& name : names) devices_.push_back(std::make_unique<Opened>(name, options));
}

DeviceGroup::~DeviceGroup() = default;

void DeviceGroup::run_on(std::size_t index, const Work& work) const {
  const CallScope scope{run_call};
  if (index >= size()) throw InvalidInput{fmt::format("a group of {} devices has none at index {}", size(), index)};
  Opened& opened = *devices_[index];
  const DeviceBinding binding{opened.device};
  work({index, opened.runtime, opened.stream});
}

void DeviceGroup::run_on_each(const Work& work) const {
  const CallScope scope{each_call};
  std::vector<std::future<void>> runs;  // each waits for its thread when it goes, so none outlives an exception
  runs.reserve(size());
  for (std::size_t index = 0; index < size(); ++index) {
    runs.push_back(std::async(std::launch::async, [&, index] { run_on(index, work); }));
  }
  for (std::future<void>& run : runs) run.get();
}

}  // namespace tidemark::ops

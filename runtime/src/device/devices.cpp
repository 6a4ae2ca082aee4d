#include "tidemark/devices.hpp"

#include <charconv>
#include <compare>
#include <map>
#include <mutex>
#include <utility>

#include <fmt/format.h>

#include "tidemark/environment.hpp"
#include "tidemark/error.hpp"
#include "tidemark/per_process.hpp"
#include "tidemark/units.hpp"

#include "device/cuda/cuda_device.hpp"

namespace tidemark {
namespace {

struct DeviceName {
  bool is_gpu = false;
  unsigned ordinal = 0;

  auto operator<=>(const DeviceName&) const = default;
};

struct OpenDevices {
  std::mutex mutex;
  std::map<DeviceName, std::weak_ptr<Device>> by_name;
};

thread_local const std::shared_ptr<Device>* bound_device = nullptr;

DeviceName parse_name(std::string_view text) {
  const std::size_t colon = text.find(':');
  const std::string_view family = text.substr(0, colon);
  const std::string_view number = colon == std::string_view::npos ? "0" : text.substr(colon + 1);

  DeviceName name{.is_gpu = family == "cuda"};
  const auto [stop, error] = std::from_chars(number.data(), number.data() + number.size(), name.ordinal);
  if ((family != "cuda" && family != "host") || error != std::errc{} || stop != number.data() + number.size()) {
    throw InvalidInput{fmt::format("{} is not a device; write cuda:N or host:N", quote(text))};
  }
  return name;
}

std::size_t parse_capacity(std::string_view text) {
  const std::size_t capacity = parse_size(text);
  // An allocator reserves several times the capacity, out of the 128 TiB of addresses that a process has.
  if (capacity == 0 || capacity > 8192_GiB) throw InvalidInput{quote(text) + " is not between 1 B and 8 TiB"};
  return capacity;
}

std::shared_ptr<Device> open_host(unsigned ordinal) {
  return make_host_device(from_environment("TIDEMARK_HOST_CAPACITY", parse_capacity).value_or(128_GiB), ordinal);
}

std::shared_ptr<Device> open_cuda(unsigned ordinal) {
  try {
    const unsigned count = cuda::count_gpus();
    if (ordinal >= count) throw InvalidInput{fmt::format("the last GPU is cuda:{}", count - 1)};
  } catch (const InvalidInput& reason) {
    throw InvalidInput{fmt::format("cannot open cuda:{}: {}", ordinal, reason.what())};
  }
  return cuda::open_gpu(ordinal);
}

}  // namespace

void check_driver() { cuda::check_driver(); }

std::vector<std::string> list_gpus() {
  try {
    std::vector<std::string> names(cuda::count_gpus());
    for (std::size_t ordinal = 0; ordinal < names.size(); ++ordinal) names[ordinal] = fmt::format("cuda:{}", ordinal);
    return names;
  } catch (const InvalidInput&) {
    return {};
  }
}

std::shared_ptr<Device> open_device(std::string_view name) {
  const DeviceName parsed = parse_name(name);
  auto& open = detail::per_process<OpenDevices>();
  const std::scoped_lock lock{open.mutex};
  std::shared_ptr<Device> device = open.by_name[parsed].lock();
  if (!device) {
    device = parsed.is_gpu ? open_cuda(parsed.ordinal) : open_host(parsed.ordinal);
    open.by_name[parsed] = device;
  }
  return device;
}

std::shared_ptr<Device> current_device() {
  if (bound_device != nullptr) return *bound_device;
  if (auto chosen = from_environment("TIDEMARK_DEVICE", open_device)) return *std::move(chosen);
  return open_device(list_gpus().empty() ? "host" : "cuda");
}

DeviceBinding::DeviceBinding(std::shared_ptr<Device> device) : device_{std::move(device)}, outer_{bound_device} {
  if (!device_) throw InvalidInput{"a thread cannot be bound to a null device"};
  device_->enter();
  bound_device = &device_;
}

DeviceBinding::~DeviceBinding() {
  bound_device = outer_;
  device_->leave();
}

}  // namespace tidemark

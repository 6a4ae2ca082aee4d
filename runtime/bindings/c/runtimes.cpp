#include <algorithm>
#include <memory>
#include <mutex>
#include <vector>

#include <fmt/format.h>

#include "tidemark/devices.hpp"
#include "tidemark/per_process.hpp"

#include "allocator/policy.hpp"
#include "bindings/c/arguments.hpp"
#include "bindings/c/handles.hpp"
#include "bindings/c/status.hpp"

namespace tidemark {

Runtime& from_c(tidemark_runtime* runtime) { return c::required(runtime, "runtime").runtime; }

namespace c {
namespace {

/// All but the device.
RuntimeOptions read_settings(const tidemark_runtime_options& options) {
  return {.limit = read_parsed(options.limit, "limit", Limit::parse),
          .host_limit = read_parsed(options.host_limit, "host_limit", Limit::parse),
          .max_cached = read_parsed(options.max_cached, "max_cached", parse_size),
          .cross_stream_waits = read_switch(options.cross_stream_waits, "cross_stream_waits"),
          .backing = read_parsed(options.backing, "backing", detail::parse_backing),
          .debug = read_switch(options.debug, "debug"),
          .overflow = read_parsed(options.overflow, "overflow", parse_size)};
}

/// They are never destroyed, as a framework frees its blocks at any point of the exit.
class SharedRuntimes {
 public:
  tidemark_runtime* find_or_make(const tidemark_runtime_options& options) {
    const RuntimeOptions requested = read_settings(options);
    const std::shared_ptr<Device> device = options.device != nullptr ? open_device(options.device) : current_device();

    const std::scoped_lock lock{mutex_};
    for (const Entry& entry : entries_) {
      if (&entry.handle->runtime.device() != device.get()) continue;
      if (requested == entry.requested || requested == RuntimeOptions{}) return entry.handle.get();
      throw InvalidInput{
          fmt::format("the shared runtime of {} exists already, with other options: give them before "
                      "anything else uses the device",
                      device->info().name)};
    }
    RuntimeOptions settings = requested;
    settings.held_at_exit = true;
    std::unique_ptr<tidemark_runtime> handle{new tidemark_runtime{Runtime{device, settings}, true}};
    entries_.push_back({std::move(handle), requested});
    return entries_.back().handle.get();
  }

  tidemark_runtime* at(std::size_t index) {
    const std::scoped_lock lock{mutex_};
    return index < entries_.size() ? entries_[index].handle.get() : nullptr;
  }

 private:
  struct Entry {
    std::unique_ptr<tidemark_runtime> handle;
    RuntimeOptions requested;
  };

  std::mutex mutex_;
  std::vector<Entry> entries_;
};

}  // namespace
}  // namespace c
}  // namespace tidemark

using namespace tidemark;
using namespace tidemark::c;

tidemark_status tidemark_runtime_create(const tidemark_runtime_options* options, tidemark_runtime** runtime) {
  return guarded([&] {
    tidemark_runtime*& result = required(runtime, "runtime");
    const tidemark_runtime_options given = read_options(options);
    RuntimeOptions settings = read_settings(given);
    settings.device = read_text(given.device);
    result = new tidemark_runtime{Runtime{settings}};
  });
}

void tidemark_runtime_destroy(tidemark_runtime* runtime) {
  if (runtime != nullptr && !runtime->is_shared) delete runtime;
}

tidemark_status tidemark_runtime_shared(const tidemark_runtime_options* options, tidemark_runtime** runtime) {
  return guarded([&] {
    tidemark_runtime*& result = required(runtime, "runtime");
    result = detail::per_process<SharedRuntimes>().find_or_make(read_options(options));
  });
}

tidemark_runtime* tidemark_runtime_shared_at(size_t index) {
  tidemark_runtime* runtime = nullptr;
  guarded([&] { runtime = detail::per_process<SharedRuntimes>().at(index); });
  return runtime;
}

tidemark_status tidemark_runtime_share_with(tidemark_runtime* runtime, tidemark_runtime* peer) {
  return guarded([&] { from_c(runtime).share_with(required(peer, "peer").runtime); });
}

tidemark_status tidemark_runtime_device(const tidemark_runtime* runtime, tidemark_device_info* info) {
  return guarded([&] {
    const Runtime& owner = required(runtime, "runtime").runtime;
    const DeviceInfo& device = owner.device().info();
    write_result({.name = device.name.c_str(),
                  .model = device.model.c_str(),
                  .uuid = device.uuid.c_str(),
                  .capacity = device.capacity,
                  .backing = owner.backing() == Backing::pages ? "pages" : "segments"},
                 info, "info");
  });
}

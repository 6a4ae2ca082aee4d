#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tidemark/api.hpp"
#include "tidemark/runtime.hpp"

namespace tidemark::ops {

/// A runtime and a stream on each of several devices, and ways to run work on one of them or on all. Thread-safe.
class TIDEMARK_API DeviceGroup {
 public:
  struct Member {
    std::size_t index;
    Runtime& runtime;
    const Stream& stream;
  };
  using Work = std::function<void(const Member&)>;

  /// With no names it has every GPU, or host:0 where there is none. `options.device` must be unset.
  /// Throws InvalidInput for a device that cannot be opened.
  explicit DeviceGroup(std::vector<std::string> names = {}, const RuntimeOptions& options = {});
  DeviceGroup(const DeviceGroup&) = delete;
  DeviceGroup& operator=(const DeviceGroup&) = delete;
  ~DeviceGroup();

  std::size_t size() const noexcept { return devices_.size(); }

  /// Runs `work` on this thread, which is bound to that device meanwhile. Throws InvalidInput if there is no such
  /// index.
  void run_on(std::size_t index, const Work& work) const;
  /// Runs it for all devices at once, each on a thread of its own. When all have returned, it throws the first one's
  /// exception, if any. Neither call waits for what the work has queued.
  void run_on_each(const Work& work) const;

 private:
  struct Opened;
  std::vector<std::unique_ptr<Opened>> devices_;
};

}  // namespace tidemark::ops

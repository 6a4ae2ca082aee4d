#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tidemark/api.hpp"
#include "tidemark/device.hpp"

namespace tidemark {

/// The GPUs that can be opened, as "cuda:N". Empty on a machine with no driver.
TIDEMARK_API std::vector<std::string> list_gpus();

/// Throws InvalidInput, with the reason, if the machine has an NVIDIA driver that Tidemark cannot use. It does not
/// initialise the driver, so children that are forked later can still use a GPU.
TIDEMARK_API void check_driver();

/// Opens "cuda:N" or "host:N"; without a number, N is 0. Everyone who opens a name shares one device,
/// which closes when the last of them lets go. A forked child can open a host device afresh, but not use its parent's.
///
/// A host device lives in RAM and takes only the pages that are touched. Its capacity is TIDEMARK_HOST_CAPACITY, or
/// 128 GiB. Throws InvalidInput, with the reason, if there is no such device.
TIDEMARK_API std::shared_ptr<Device> open_device(std::string_view name);

/// A host device of the given capacity that is shared with nobody. It is named "host:`ordinal`".
TIDEMARK_API std::shared_ptr<Device> make_host_device(std::size_t capacity, unsigned ordinal = 0);

/// The device that this thread is bound to; otherwise TIDEMARK_DEVICE; otherwise the first GPU; otherwise host:0.
TIDEMARK_API std::shared_ptr<Device> current_device();

/// Binds the calling thread to a device while it lives: for current_device(), and for the thread's own CUDA calls.
/// Bindings nest, and end on the thread that made them.
class TIDEMARK_API DeviceBinding {
 public:
  /// Throws InvalidInput for null.
  [[nodiscard]] explicit DeviceBinding(std::shared_ptr<Device> device);
  DeviceBinding(const DeviceBinding&) = delete;
  DeviceBinding& operator=(const DeviceBinding&) = delete;
  ~DeviceBinding();

 private:
  std::shared_ptr<Device> device_;
  const std::shared_ptr<Device>* outer_;
};

}  // namespace tidemark

#include "device/cuda/kernel_arguments.hpp"

#include <cstdint>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "tidemark/per_process.hpp"

#include "device/cuda/driver.hpp"

namespace tidemark::cuda {
namespace {

struct Signature {
  struct Parameter {
    std::size_t offset = 0;
    std::size_t size = 0;

    bool operator==(const Parameter&) const = default;
  };

  /// Nothing past the last.
  std::optional<Parameter> ask_driver(std::size_t index) const {
    const Driver& driver = Driver::get();
    Parameter it;
    const Status status = is_function ? driver.func_get_param_info.untimed(kernel, index, &it.offset, &it.size)
                                      : driver.kernel_get_param_info.untimed(reinterpret_cast<CUkernel>(kernel), index,
                                                                             &it.offset, &it.size);
    return status.failed() ? std::nullopt : std::optional{it};
  }

  /// Whether it describes `launched`. An unloaded kernel's handle may go to another, so the driver has to confirm that.
  bool describes(CUfunction launched) const {
    return kernel == launched && (count == 0 || ask_driver(count - 1) == Parameter{last_offset, sizes.at(count - 1)});
  }

  CUfunction kernel = nullptr;
  bool is_function = false;  ///< or a CUkernel, which a launch takes too
  std::uint8_t count = 0;
  std::uint16_t last_offset = 0;
  std::array<std::uint16_t, KernelArguments::max_count> sizes{};
};

Signature read_signature(CUfunction kernel) {
  Signature signature{kernel};
  signature.is_function = !signature.ask_driver(0);
  for (; signature.count < KernelArguments::max_count; ++signature.count) {
    const std::optional<Signature::Parameter> parameter = signature.ask_driver(signature.count);
    if (!parameter) break;
    signature.last_offset = static_cast<std::uint16_t>(parameter->offset);
    signature.sizes.at(signature.count) = static_cast<std::uint16_t>(parameter->size);
  }
  return signature;
}

Signature signature_of(CUfunction kernel) {
  struct Cache {
    std::mutex mutex;
    std::unordered_map<CUfunction, Signature> signatures;
  };
  auto& cache = detail::per_process<Cache>();
  const std::scoped_lock lock{cache.mutex};
  Signature& known = cache.signatures[kernel];
  if (!known.describes(kernel)) known = read_signature(kernel);
  return known;
}

std::span<const std::byte> packed_arguments(void** extra) {
  const std::byte* start = nullptr;
  std::size_t bytes = 0;
  for (; extra != nullptr && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) start = static_cast<const std::byte*>(extra[1]);
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) bytes = *static_cast<const std::size_t*>(extra[1]);
  }
  return {start, start != nullptr ? bytes : 0};
}

}  // namespace

KernelArguments::KernelArguments(CUfunction kernel, void** parameters, void** extra) {
  if (parameters == nullptr) {
    arguments_.at(count_++) = packed_arguments(extra);
    return;
  }
  for (const Signature signature = signature_of(kernel); count_ < signature.count; ++count_) {
    arguments_.at(count_) = {static_cast<const std::byte*>(parameters[count_]), signature.sizes.at(count_)};
  }
}

}  // namespace tidemark::cuda

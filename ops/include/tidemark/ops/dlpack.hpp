#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <source_location>
#include <span>
#include <string>
#include <tuple>
#include <utility>

#include <dlpack/dlpack.h>

#include "tidemark/error.hpp"
#include "tidemark/ops/exchange.hpp"

#if !defined(DLPACK_MAJOR_VERSION) || DLPACK_MAJOR_VERSION != 1
#error "tidemark/ops/dlpack.hpp needs the dlpack.h of DLPack 1.x, which has versioned tensors"
#endif

// Tensors to and from PyTorch, NumPy, CuPy and whatever else speaks DLPack 1. It is all in this header so that it uses
// the program's own dlpack.h.
namespace tidemark::ops {

struct DlpackDeleter {
  void operator()(DLManagedTensorVersioned* managed) const noexcept {
    if (managed->deleter != nullptr) managed->deleter(managed);
  }
};

/// Owns a DLPack tensor. `release()` hands it to another library, which then calls its deleter.
using DlpackTensor = std::unique_ptr<DLManagedTensorVersioned, DlpackDeleter>;

namespace detail {

/// By ElementType. DLPack has no text, so utf8 leaves as bytes, and they come back as u8.
inline constexpr std::array dlpack_codes{kDLFloat, kDLFloat, kDLFloat, kDLBfloat, kDLInt,  kDLInt,  kDLInt,
                                         kDLInt,   kDLUInt,  kDLUInt,  kDLUInt,   kDLUInt, kDLBool, kDLUInt};
static_assert(dlpack_codes.size() == std::tuple_size_v<ElementTypes>);

inline DLDataType dlpack_type(ElementType type) {
  return {static_cast<std::uint8_t>(dlpack_codes.at(static_cast<std::size_t>(type))),
          static_cast<std::uint8_t>(8 * element_size(type)), 1};
}

[[noreturn]] inline void refuse_dlpack(const std::string& why) { throw InvalidInput{"the DLPack tensor " + why}; }

inline ElementType element_type(DLDataType wanted) {
  for (std::size_t i = 0; i < dlpack_codes.size(); ++i) {
    const auto type = static_cast<ElementType>(i);
    const DLDataType offered = dlpack_type(type);
    if (offered.code == wanted.code && offered.bits == wanted.bits && wanted.lanes == 1) return type;
  }
  refuse_dlpack("has an element type that Tidemark lacks: code " + std::to_string(wanted.code) + ", bits " +
                std::to_string(wanted.bits) + ", lanes " + std::to_string(wanted.lanes));
}

inline Layout layout_in(const DLTensor& tensor) {
  if (tensor.ndim < 0 || std::cmp_greater(tensor.ndim, max_rank)) {
    refuse_dlpack("has " + std::to_string(tensor.ndim) + " axes, and 0 to " + std::to_string(max_rank) + " can be");
  }
  const auto rank = static_cast<std::size_t>(tensor.ndim);
  if (rank != 0 && tensor.shape == nullptr) refuse_dlpack("has axes and no shape");
  const Dims extents{std::span{tensor.shape, rank}};
  // Before DLPack 1.2, no strides meant C order.
  return tensor.strides != nullptr ? Layout{extents, Dims{std::span{tensor.strides, rank}}} : Layout::dense(extents);
}

inline SharedElements elements_in(const DlpackTensor& managed) {
  if (managed == nullptr) refuse_dlpack("is null");
  if (managed->version.major != DLPACK_MAJOR_VERSION) {
    refuse_dlpack("is of version " + std::to_string(managed->version.major) + ", and only version 1 is understood");
  }
  const DLTensor& tensor = managed->dl_tensor;
  const DLDeviceType place = tensor.device.device_type;
  if (place != kDLCUDA && place != kDLCUDAManaged && place != kDLCUDAHost && place != kDLCPU) {
    refuse_dlpack("is on a device of type " + std::to_string(place) + ", which is neither CUDA nor the host");
  }
  return {.data = tensor.data != nullptr ? static_cast<std::byte*>(tensor.data) + tensor.byte_offset : nullptr,
          .type = element_type(tensor.dtype),
          .layout = layout_in(tensor),
          .gpu = place == kDLCUDA ? std::optional{tensor.device.device_id} : std::nullopt,
          .sharing = (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0 ? Sharing::read_only : Sharing::writable};
}

struct DlpackExport {
  Export kept;
  DLManagedTensorVersioned managed{.dl_tensor = {.device = {kDLCPU, 0}}};
};

}  // namespace detail

/// Shares the tensor's elements with another library, which uses them in `place`: on the host at once, or in work that
/// it queues on that stream before it calls the deleter. Any thread may call that, even when the runtime is gone.
///
/// Until then this is an open access to the buffer, which is therefore neither spilled nor moved, and a conflicting
/// access waits or throws. Throws InvalidInput for a workspace's tensor, as that would not live long enough.
inline DlpackTensor to_dlpack(const Tensor& tensor, Place place, Sharing sharing = Sharing::writable,
                              std::source_location where = std::source_location::current()) {
  auto* const exported = new detail::DlpackExport{detail::export_tensor(tensor, place, sharing, where)};
  detail::SharedElements& elements = exported->kept.elements;
  exported->managed = {
      .version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
      .manager_ctx = exported,
      .deleter = [](DLManagedTensorVersioned* self) { delete static_cast<detail::DlpackExport*>(self->manager_ctx); },
      .flags = sharing == Sharing::read_only ? DLPACK_FLAG_BITMASK_READ_ONLY : 0,
      .dl_tensor = {.data = elements.data,
                    .device = {elements.gpu ? kDLCUDA : kDLCPU, elements.gpu.value_or(0)},
                    .ndim = static_cast<std::int32_t>(elements.layout.rank()),
                    .dtype = detail::dlpack_type(elements.type),
                    .shape = elements.layout.extents.begin(),
                    .strides = elements.layout.strides.begin(),
                    .byte_offset = 0}};  // in `data` instead, as some libraries take no notice of it
  return DlpackTensor{&exported->managed};
}

/// A tensor over the other library's memory, for ops on `stream` and no other. If work that writes it is still queued
/// on a different stream, name that in `written_on`; the host does not wait for it.
///
/// The result's last copy or view waits for `stream` as it goes, and then calls the deleter. Throws InvalidInput, and
/// leaves `managed` as it was, unless the stream's device can use the memory.
inline Tensor from_dlpack(DlpackTensor&& managed, const Stream& stream, std::optional<StreamHandle> written_on = {},
                          std::source_location where = std::source_location::current()) {
  const auto give_back = [taken = managed.get()] { DlpackDeleter{}(taken); };
  Tensor tensor = detail::import_tensor(detail::elements_in(managed), stream, written_on, give_back, where);
  std::ignore = managed.release();  // `give_back` has it now
  return tensor;
}

/// A new tensor with a copy of elements that the host can read now, such as a NumPy array's.
inline Tensor copy_from_dlpack(const DlpackTensor& managed, const RuntimeRef& runtime,
                               const BufferOptions& options = TIDEMARK_DETAIL_HERE) {
  return detail::copy_in(detail::elements_in(managed), runtime, options);
}

}  // namespace tidemark::ops

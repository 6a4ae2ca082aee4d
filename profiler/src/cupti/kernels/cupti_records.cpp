// The structs here are those of CUPTI 13.0. Versions from 12.8 on differ only in fields at their ends, which are not
// read.

#include "cupti/kernels/cupti_records.hpp"

namespace tidemark::kernels {
namespace {

template <class Record>
const Record& as(const CUpti_Activity& record) {
  return reinterpret_cast<const Record&>(record);
}

std::string_view memory_name(std::uint8_t kind) {
  switch (kind) {
    case CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE:
      return "pageable";
    case CUPTI_ACTIVITY_MEMORY_KIND_PINNED:
      return "pinned";
    case CUPTI_ACTIVITY_MEMORY_KIND_DEVICE:
    case CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC:
      return "device";
    case CUPTI_ACTIVITY_MEMORY_KIND_ARRAY:
      return "array";
    case CUPTI_ACTIVITY_MEMORY_KIND_MANAGED:
    case CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC:
      return "managed";
    default:
      return "unknown";
  }
}

/// With the fields that all sorts have.
ActivityRecord run_from(Kind kind, const auto& record) {
  return {.correlation = Correlation{record.correlationId},
          .kind = kind,
          .device = record.deviceId,
          .stream = record.streamId,
          .start = record.start,
          .end = record.end};
}

ActivityRecord read_kernel(const CUpti_ActivityKernel10& kernel) {
  ActivityRecord run = run_from(Kind::kernel, kernel);
  if (kernel.name != nullptr) run.symbol = kernel.name;
  return run;
}

ActivityRecord read_copy(const auto& copy) {
  ActivityRecord run = run_from(Kind::copy, copy);
  run.from = memory_name(copy.srcKind);
  run.to = copy.copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_PTOP ? "peer" : memory_name(copy.dstKind);
  run.bytes = copy.bytes;
  return run;
}

ActivityRecord read_memset(const CUpti_ActivityMemset4& fill) {
  ActivityRecord run = run_from(Kind::memset, fill);
  run.bytes = fill.bytes;
  return run;
}

}  // namespace

std::optional<ActivityRecord> read_record(const CUpti_Activity& record) {
  switch (record.kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      return read_kernel(as<CUpti_ActivityKernel10>(record));
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return read_copy(as<CUpti_ActivityMemcpy6>(record));
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return read_copy(as<CUpti_ActivityMemcpyPtoP4>(record));
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return read_memset(as<CUpti_ActivityMemset4>(record));
    default:
      return std::nullopt;
  }
}

}  // namespace tidemark::kernels

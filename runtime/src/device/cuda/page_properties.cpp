#include "device/cuda/page_properties.hpp"

#include <array>
#include <utility>

namespace tidemark::cuda {
namespace {

bool advertises(const Driver& driver, const Context& context, CUdevice_attribute feature) {
  int value = 0;
  return !driver.device_get_attribute(&value, feature, context.device()).failed() && value != 0;
}

/// Makes a page, maps it and opens it, and undoes all that. A refusal is no error of the program's, so it is not
/// counted.
Status try_page(const Driver& driver, const Context& context, const CUmemAllocationProp& properties,
                std::size_t bytes) {
  const events::SelfReported reported;
  CUmemGenericAllocationHandle page = 0;
  Status status = driver.mem_create.untimed(&page, bytes, &properties, 0);
  if (status.failed()) return status;
  CUdeviceptr start = 0;
  status = driver.mem_address_reserve.untimed(&start, bytes, bytes, 0, 0);
  if (!status.failed()) {
    status = driver.mem_map.untimed(start, bytes, 0, page, 0);
    if (!status.failed()) {
      const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
      status = driver.mem_set_access.untimed(start, bytes, &access, 1);
      context.report(driver.mem_unmap.untimed(start, bytes));
    }
    context.report(driver.mem_address_free.untimed(start, bytes));
  }
  context.report(driver.mem_release.untimed(page));
  return status;
}

}  // namespace

CUmemAllocationProp private_page_properties(CUdevice device) {
  return {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device}};
}

CUmemAllocationProp shareable_page_properties(const Driver& driver, const Context& context, std::size_t page_size) {
  const Context::Relaxed scope{context};
  const CUmemAllocationProp plain = private_page_properties(context.device());
  const bool has_rdma = advertises(driver, context, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED);
  const bool has_export = advertises(driver, context, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED);
  for (const auto& [rdma, exportable] :
       std::to_array<std::pair<bool, bool>>({{true, true}, {true, false}, {false, true}})) {
    if ((rdma && !has_rdma) || (exportable && !has_export)) continue;
    CUmemAllocationProp properties = plain;
    properties.allocFlags.gpuDirectRDMACapable = rdma ? 1 : 0;
    if (exportable) properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    const Status status = try_page(driver, context, properties, page_size);
    if (!status.failed()) return properties;
    // A full device says nothing about the properties, and the choice is for good.
    if (status.code == CUDA_ERROR_OUT_OF_MEMORY) context.check(try_page(driver, context, plain, page_size));
  }
  return plain;
}

}  // namespace tidemark::cuda

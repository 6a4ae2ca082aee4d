#pragma once

#include <string>

#include <cuda.h>
#include <cudaTypedefs.h>

#include "tidemark/call.hpp"
#include "tidemark/events/self_reported.hpp"

namespace tidemark::cuda {

/// What a driver call returned.
struct [[nodiscard]] Status {
  const char* call;
  CUresult code;

  /// "Not ready" is a query's answer, not a failure.
  bool failed() const noexcept { return code != CUDA_SUCCESS && code != CUDA_ERROR_NOT_READY; }
};

struct Symbol {
  const char* name;
  void* address;
};

/// A function of the driver. Each call is timed under the function's name, and logged with its arguments by position.
template <class Function>
class Entry;

template <class... Parameters>
class Entry<CUresult (*)(Parameters...)> {
 public:
  explicit Entry(Symbol symbol) : symbol_{symbol}, call_{symbol.name, CallKind::driver} {}

  Status operator()(Parameters... arguments) const noexcept {
    const events::SelfReported reported;  // by the pools and the buffers, so `tidemark run` leaves it out
    CallScope scope{call_};
    const Status status = untimed(arguments...);
    if (status.failed()) scope.fail();
    scope.describe([&](CallLine& line) {
      int position = 0;
      (line.argument(std::to_string(position++), arguments), ...);
      line.result(status.code);
    });
    return status;
  }

  /// For a query that costs less than timing it would.
  Status untimed(Parameters... arguments) const noexcept {
    return {symbol_.name, reinterpret_cast<CUresult (*)(Parameters...)>(symbol_.address)(arguments...)};
  }

 private:
  Symbol symbol_;
  Call call_;
};

/// libcuda, loaded for good. The constructor throws InvalidInput if it is missing or older than CUDA 12.8.
class Library {
 public:
  Library();

  /// The function as CUDA 12.8 defines it, with stream 0 meaning the process's default stream.
  Symbol find(const char* name) const;

 private:
  Entry<PFN_cuGetProcAddress_v12000> get_proc_address_;
};

/// The functions that Tidemark calls. Each type is the newest in cudaTypedefs.h that is no later than version 12080.
struct Driver : private Library {
  /// Loads it on first use, and throws as Library does. It lasts until the process has ended.
  static const Driver& get();

  /// For people: "cuMemMap failed with CUDA_ERROR_INVALID_VALUE (invalid argument)".
  std::string describe(Status status) const;

  Entry<PFN_cuInit_v2000> init{find("cuInit")};
  Entry<PFN_cuGetErrorName_v6000> get_error_name{find("cuGetErrorName")};
  Entry<PFN_cuGetErrorString_v6000> get_error_string{find("cuGetErrorString")};

  Entry<PFN_cuDeviceGet_v2000> device_get{find("cuDeviceGet")};
  Entry<PFN_cuDeviceGetAttribute_v2000> device_get_attribute{find("cuDeviceGetAttribute")};
  Entry<PFN_cuDeviceGetCount_v2000> device_get_count{find("cuDeviceGetCount")};
  Entry<PFN_cuDeviceGetName_v2000> device_get_name{find("cuDeviceGetName")};
  Entry<PFN_cuDeviceGetUuid_v11040> device_get_uuid{find("cuDeviceGetUuid")};
  Entry<PFN_cuDevicePrimaryCtxRetain_v7000> device_primary_ctx_retain{find("cuDevicePrimaryCtxRetain")};
  Entry<PFN_cuDeviceTotalMem_v3020> device_total_mem{find("cuDeviceTotalMem")};

  Entry<PFN_cuCtxGetCurrent_v4000> ctx_get_current{find("cuCtxGetCurrent")};
  Entry<PFN_cuCtxPopCurrent_v4000> ctx_pop_current{find("cuCtxPopCurrent")};
  Entry<PFN_cuCtxPushCurrent_v4000> ctx_push_current{find("cuCtxPushCurrent")};
  Entry<PFN_cuCtxRecordEvent_v12050> ctx_record_event{find("cuCtxRecordEvent")};
  Entry<PFN_cuThreadExchangeStreamCaptureMode_v10010> exchange_capture_mode{find("cuThreadExchangeStreamCaptureMode")};

  Entry<PFN_cuMemAddressFree_v10020> mem_address_free{find("cuMemAddressFree")};
  Entry<PFN_cuMemAddressReserve_v10020> mem_address_reserve{find("cuMemAddressReserve")};
  Entry<PFN_cuMemCreate_v10020> mem_create{find("cuMemCreate")};
  Entry<PFN_cuMemGetAllocationGranularity_v10020> mem_get_granularity{find("cuMemGetAllocationGranularity")};
  Entry<PFN_cuMemMap_v10020> mem_map{find("cuMemMap")};
  Entry<PFN_cuMemRelease_v10020> mem_release{find("cuMemRelease")};
  Entry<PFN_cuMemSetAccess_v10020> mem_set_access{find("cuMemSetAccess")};
  Entry<PFN_cuMemUnmap_v10020> mem_unmap{find("cuMemUnmap")};

  Entry<PFN_cuMemAlloc_v3020> mem_alloc{find("cuMemAlloc")};
  Entry<PFN_cuMemAllocManaged_v6000> mem_alloc_managed{find("cuMemAllocManaged")};
  Entry<PFN_cuMemFree_v3020> mem_free{find("cuMemFree")};
  Entry<PFN_cuMemFreeHost_v2000> mem_free_host{find("cuMemFreeHost")};
  Entry<PFN_cuMemGetInfo_v3020> mem_get_info{find("cuMemGetInfo")};
  Entry<PFN_cuMemHostAlloc_v2020> mem_host_alloc{find("cuMemHostAlloc")};
  Entry<PFN_cuMemHostRegister_v6050> mem_host_register{find("cuMemHostRegister")};
  Entry<PFN_cuMemHostUnregister_v4000> mem_host_unregister{find("cuMemHostUnregister")};
  Entry<PFN_cuPointerGetAttributes_v7000> pointer_get_attributes{find("cuPointerGetAttributes")};

  Entry<PFN_cuStreamCreate_v2000> stream_create{find("cuStreamCreate")};
  Entry<PFN_cuStreamDestroy_v4000> stream_destroy{find("cuStreamDestroy")};
  Entry<PFN_cuStreamGetCaptureInfo_v12030> stream_get_capture_info{find("cuStreamGetCaptureInfo")};
  Entry<PFN_cuStreamGetId_v12000> stream_get_id{find("cuStreamGetId")};
  Entry<PFN_cuStreamIsCapturing_v10000> stream_is_capturing{find("cuStreamIsCapturing")};
  Entry<PFN_cuStreamQuery_v2000> stream_query{find("cuStreamQuery")};
  Entry<PFN_cuStreamSynchronize_v2000> stream_synchronize{find("cuStreamSynchronize")};
  Entry<PFN_cuStreamUpdateCaptureDependencies_v12030> stream_set_dependencies{
      find("cuStreamUpdateCaptureDependencies")};
  Entry<PFN_cuStreamWaitEvent_v3020> stream_wait_event{find("cuStreamWaitEvent")};

  Entry<PFN_cuGraphRetainUserObject_v11030> graph_retain_user_object{find("cuGraphRetainUserObject")};
  Entry<PFN_cuUserObjectCreate_v11030> user_object_create{find("cuUserObjectCreate")};
  Entry<PFN_cuUserObjectRelease_v11030> user_object_release{find("cuUserObjectRelease")};

  Entry<PFN_cuFuncGetParamInfo_v12040> func_get_param_info{find("cuFuncGetParamInfo")};
  Entry<PFN_cuKernelGetParamInfo_v12040> kernel_get_param_info{find("cuKernelGetParamInfo")};

  Entry<PFN_cuLaunchHostFunc_v10000> launch_host_func{find("cuLaunchHostFunc")};
  Entry<PFN_cuMemcpyAsync_v4000> memcpy_async{find("cuMemcpyAsync")};
  Entry<PFN_cuMemcpyPeerAsync_v4000> memcpy_peer_async{find("cuMemcpyPeerAsync")};
  Entry<PFN_cuMemsetD8Async_v3020> memset_d8_async{find("cuMemsetD8Async")};

  Entry<PFN_cuEventCreate_v2000> event_create{find("cuEventCreate")};
  Entry<PFN_cuEventDestroy_v4000> event_destroy{find("cuEventDestroy")};
  Entry<PFN_cuEventElapsedTime_v12080> event_elapsed_time{find("cuEventElapsedTime")};
  Entry<PFN_cuEventQuery_v2000> event_query{find("cuEventQuery")};
  Entry<PFN_cuEventRecord_v2000> event_record{find("cuEventRecord")};
  Entry<PFN_cuEventSynchronize_v2000> event_synchronize{find("cuEventSynchronize")};
};

}  // namespace tidemark::cuda

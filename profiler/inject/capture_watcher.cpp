#include "inject/capture_watcher.hpp"

#include <algorithm>
#include <array>
#include <cstdint>

#include <pthread.h>

#include "tidemark/open_captures.hpp"

namespace tidemark::inject {
namespace {

constexpr std::array<CUpti_CallbackId, 6> beginnings{
    CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCapture,        CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCapture_ptsz,
    CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCapture_v2,     CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCapture_v2_ptsz,
    CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCaptureToGraph, CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCaptureToGraph_ptsz};
constexpr std::array<CUpti_CallbackId, 4> endings{
    CUPTI_DRIVER_TRACE_CBID_cuStreamEndCapture, CUPTI_DRIVER_TRACE_CBID_cuStreamEndCapture_ptsz,
    CUPTI_DRIVER_TRACE_CBID_cuStreamDestroy, CUPTI_DRIVER_TRACE_CBID_cuStreamDestroy_v2};

/// All of these calls take the stream first. The only default stream that can be captured is the calling thread's own.
std::uintptr_t stream_of(const CUpti_CallbackData& data) {
  const auto stream = reinterpret_cast<std::uintptr_t>(*static_cast<const CUstream*>(data.functionParams));
  return stream > reinterpret_cast<std::uintptr_t>(CU_STREAM_PER_THREAD) ? stream : pthread_self();
}

}  // namespace

std::vector<CUpti_CallbackId> capture_calls() {
  std::vector calls(beginnings.begin(), beginnings.end());
  calls.insert(calls.end(), endings.begin(), endings.end());
  return calls;
}

void on_capture_call(CUpti_CallbackId id, const CUpti_CallbackData& data) {
  const bool begins = std::ranges::count(beginnings, id) != 0;
  if (!begins && std::ranges::count(endings, id) == 0) return;
  if (data.callbackSite == CUPTI_API_ENTER) {
    if (begins) open_captures::add(stream_of(data));
    return;
  }
  const CUresult status = *static_cast<const CUresult*>(data.functionReturnValue);
  const bool is_over = begins ? status != CUDA_SUCCESS : status != CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
  if (is_over) open_captures::remove(stream_of(data));
}

}  // namespace tidemark::inject

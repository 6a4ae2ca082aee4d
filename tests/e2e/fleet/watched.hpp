#pragma once

#include "inject/tracker/driver_tracker.hpp"
#include "profiler/kernels/gpu.hpp"

namespace tidemark::test {

/// The part of fleet_workload that would need a GPU. The ledger and the tracer are the real ones, but the first is told
/// of driver calls that were never made, and the second runs on the fake CUPTI, or not at all in a build without CUDA.
///
/// It holds 1 GiB on "cuda:0". Its fault is to upload from pageable memory.
class Watched {
 public:
  Watched();

  void step(bool faulty);

 private:
  void tell(const inject::DriverCall& call);

  inject::DriverTracker tracker_;
  FakeGpu* gpu_ = nullptr;
};

}  // namespace tidemark::test

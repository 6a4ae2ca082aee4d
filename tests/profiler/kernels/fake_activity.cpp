// CUPTI's activity API, to go with the callbacks of fake_cupti.cpp, over a GPU that only keeps time. Like the
// real one, it holds a buffer back until all its work has ended. It puts each record in a buffer of its own.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <mutex>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include <cupti.h>

#include "profiler/kernels/fake_cupti.hpp"
#include "profiler/kernels/gpu.hpp"

namespace {

constexpr std::array driver_calls{"invalid", "cuInit", "cuLaunchKernel", "cuMemcpyHtoD_v2", "cuGraphLaunch"};
constexpr CUpti_CallbackId launch_call = 2;
constexpr CUpti_CallbackId copy_call = 3;
constexpr CUpti_CallbackId graph_call = 4;

struct Fake final : tidemark::test::FakeGpu {
  struct Filled {
    std::uint8_t* buffer;
    std::size_t bytes;
    std::uint64_t end;
    std::size_t end_offset;
  };

  void launch(std::uint64_t microseconds, std::size_t stream) override {
    queue(launch_call, [&] { add_kernel(microseconds, stream); });
  }

  void upload(std::size_t bytes) override {
    const CUpti_ActivityMemcpy6 copy{.kind = CUPTI_ACTIVITY_KIND_MEMCPY,
                                     .srcKind = CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE,
                                     .dstKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
                                     .bytes = bytes};
    queue(copy_call, [&] { add_work(copy, 50, 0); });
  }

  void clear(std::size_t bytes) override {
    queue(copy_call,
          [&] { add_work(CUpti_ActivityMemset4{.kind = CUPTI_ACTIVITY_KIND_MEMSET, .bytes = bytes}, 5, 0); });
  }

  void launch_graph() override {
    queue(graph_call, [&] {
      for (int node = 0; node < kernels_in_graph; ++node) add_kernel(100, 0);
    });
  }

  void synchronize() override {
    while (now() <= std::ranges::max(busy_until)) std::this_thread::sleep_for(std::chrono::microseconds{100});
  }

  std::size_t enabled() override {
    const std::scoped_lock lock{mutex};
    return kinds.size() + tidemark::test::count_enabled_callbacks();
  }

  void drop(std::size_t records) override {
    const std::scoped_lock lock{mutex};
    dropped += records;
  }

  void queue(CUpti_CallbackId call, const auto& add) {
    std::unique_lock lock{mutex};
    const std::uint32_t number = ++correlation;
    lock.unlock();
    tidemark::test::report_call(call, nullptr, CUDA_SUCCESS, number, [&] {
      const std::scoped_lock working{mutex};
      running = number;
      add();
    });
  }

  void add_kernel(std::uint64_t microseconds, std::size_t stream) {
    add_work(CUpti_ActivityKernel10{.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, .name = "_ZN4test5delayEj"},
             microseconds, stream);
  }

  template <class Record>
  void add_work(Record record, std::uint64_t microseconds, std::size_t stream) {
    record.start = std::max(now() + 1000, busy_until.at(stream));
    record.end = busy_until.at(stream) = record.start + (1000 * microseconds);
    record.streamId = static_cast<std::uint32_t>(stream + 7);
    record.correlationId = running;
    if (kinds.contains(record.kind)) put(record, record.end, offsetof(Record, end));
  }

  void put(const auto& record, std::uint64_t end, std::size_t end_offset) {
    std::uint8_t* buffer = nullptr;
    std::size_t size = 0;
    std::size_t most = 0;
    request(&buffer, &size, &most);
    if (size < sizeof record) {
      ++dropped;
      return;
    }
    std::memcpy(buffer, &record, sizeof record);
    filled.push_back({buffer, sizeof record, end, end_offset});
  }

  void flush(bool force) {
    const std::scoped_lock lock{mutex};
    std::erase_if(filled, [&, time = now()](const Filled& one) {
      if (one.end > time && !force) return false;
      if (one.end > time) std::memset(one.buffer + one.end_offset, 0, sizeof one.end);
      complete(nullptr, 0, one.buffer, one.bytes, one.bytes);
      return true;
    });
  }

  std::mutex mutex;
  CUpti_TimestampCallbackFunc now = [] {
    return static_cast<std::uint64_t>(std::chrono::system_clock::now().time_since_epoch().count());
  };
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  std::set<CUpti_ActivityKind> kinds;
  std::vector<Filled> filled;
  std::array<std::uint64_t, 2> busy_until{};
  std::uint32_t correlation = 0;
  std::uint32_t running = 0;  ///< the correlation of the call that is adding work
  std::size_t dropped = 0;
};

Fake& fake = *new Fake;

CUptiResult change(const auto& act) {
  if (!tidemark::test::attach_cupti()) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  const std::scoped_lock lock{fake.mutex};
  act();
  return CUPTI_SUCCESS;
}

}  // namespace

tidemark::test::FakeGpu* fake_gpu() { return &fake; }

/// For the fake driver's cuMemsetD8. The work has ended when it returns.
extern "C" void fake_clear(std::size_t bytes) {
  fake.clear(bytes);
  fake.synchronize();
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): CUPTI's names are not in our style
CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, std::uint32_t id, const char** name) {
  if (domain != CUPTI_CB_DOMAIN_DRIVER_API || id >= driver_calls.size()) return CUPTI_ERROR_INVALID_PARAMETER;
  *name = driver_calls.at(id);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) {
  return change([&] {
    fake.now = clock;
    fake.busy_until = {};
  });
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  return change([&] {
    fake.request = request;
    fake.complete = complete;
  });
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  return change([&] { fake.kinds.insert(kind); });
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  return change([&] { fake.kinds.erase(kind); });
}

CUptiResult cuptiGetTimestamp(std::uint64_t* time) {
  const std::scoped_lock lock{fake.mutex};
  *time = fake.now();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(std::uint32_t flag) {
  fake.flush(flag == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(std::uint8_t* buffer, std::size_t /*bytes*/, CUpti_Activity** record) {
  if (*record != nullptr) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  *record = reinterpret_cast<CUpti_Activity*>(buffer);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, std::uint32_t /*stream*/, std::size_t* dropped) {
  return change([&] { *dropped = std::exchange(fake.dropped, 0); });
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

#include "device/cuda/cuda_device.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <map>
#include <mutex>
#include <new>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

#include "device/cuda/context.hpp"
#include "device/cuda/driver.hpp"
#include "device/cuda/sanitizer.hpp"

namespace tidemark::cuda {
namespace {

using Current = Context::Current;
using Relaxed = Context::Relaxed;

CUdeviceptr native(const void* address) { return reinterpret_cast<CUdeviceptr>(address); }
CUstream native(StreamHandle stream) { return std::bit_cast<CUstream>(stream); }
CUevent native(EventHandle event) { return std::bit_cast<CUevent>(event); }

constexpr std::align_val_t pageable_alignment{4_KiB};

bool is_pinned(MemoryKind kind) { return kind == MemoryKind::pinned || kind == MemoryKind::write_combined; }

CUmemAllocationProp page_properties(CUdevice device) {
  return {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device}};
}

CUmemAccessDesc access_for(CUdevice device) {
  return {page_properties(device).location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
}

DeviceInfo inspect(const Driver& driver, const Context& context) {
  const Relaxed scope{context};
  const CUdevice device = context.device();
  std::array<char, 256> model{};
  CUuuid uuid{};
  std::size_t capacity = 0;
  int virtual_memory = 0;
  std::size_t page_size = 2_MiB;
  context.check(driver.device_get_name(model.data(), model.size(), device));
  context.check(driver.device_get_uuid(&uuid, device));
  context.check(driver.device_total_mem(&capacity, device));
  context.check(
      driver.device_get_attribute(&virtual_memory, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, device));
  if (virtual_memory != 0) {
    const CUmemAllocationProp properties = page_properties(device);
    context.check(driver.mem_get_granularity(&page_size, &properties, CU_MEM_ALLOC_GRANULARITY_RECOMMENDED));
  }
  return {context.name(), model.data(), format_gpu_uuid(uuid.bytes), capacity, page_size, virtual_memory != 0};
}

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(unsigned ordinal) : context_{driver_, ordinal} {}

  const DeviceInfo& info() const noexcept override { return info_; }

  std::size_t free_bytes() override {
    std::size_t available = 0;
    std::size_t total = 0;
    context_.call<Relaxed>(driver_.mem_get_info, &available, &total);
    return available;
  }

  void enter() override { context_.push(); }
  void leave() noexcept override { context_.pop(); }

  std::byte* reserve_range(std::size_t bytes) override {
    CUdeviceptr start = 0;
    context_.call<Relaxed>(driver_.mem_address_reserve, &start, bytes, info_.page_size, 0, 0);
    return reinterpret_cast<std::byte*>(start);
  }

  void release_range(std::byte* start, std::size_t bytes) noexcept override {
    context_.release(driver_.mem_address_free, native(start), bytes);
  }

  Page create_page(std::size_t bytes) override {
    const CUmemAllocationProp properties = page_properties(context_.device());
    CUmemGenericAllocationHandle page = 0;
    context_.call<Relaxed>(driver_.mem_create, &page, bytes, &properties, 0);
    return {page, bytes};
  }

  void destroy_page(Page page) noexcept override { context_.release(driver_.mem_release, page.handle); }

  void map(std::byte* start, std::span<const Page> pages) override {
    const Relaxed scope{context_};
    const std::scoped_lock lock{mapping_mutex_};
    std::size_t mapped = 0;
    try {
      for (const Page page : pages) {
        context_.check(driver_.mem_map(native(start) + mapped, page.bytes, 0, page.handle, 0));
        mapped += page.bytes;
      }
      context_.check(driver_.mem_set_access(native(start), mapped, access_.data(), access_.size()));
    } catch (const Error&) {
      if (mapped != 0) context_.report(driver_.mem_unmap(native(start), mapped));
      throw;
    }
    for (const Page page : pages) mapped_.emplace(native(std::exchange(start, start + page.bytes)), page.bytes);
  }

  void unmap(std::byte* start, std::size_t bytes) override {
    const Relaxed scope{context_};
    const std::scoped_lock lock{mapping_mutex_};
    context_.check(driver_.mem_unmap(native(start), bytes));
    mapped_.erase(mapped_.lower_bound(native(start)), mapped_.lower_bound(native(start) + bytes));
  }

  std::byte* allocate(MemoryKind kind, std::size_t bytes) override {
    if (kind == MemoryKind::pageable) return allocate_pageable(bytes);
    if (is_pinned(kind)) {
      const unsigned combining = kind == MemoryKind::write_combined ? CU_MEMHOSTALLOC_WRITECOMBINED : 0;
      void* start = nullptr;
      context_.call<Relaxed>(driver_.mem_host_alloc, &start, bytes, CU_MEMHOSTALLOC_PORTABLE | combining);
      return static_cast<std::byte*>(start);
    }
    CUdeviceptr start = 0;
    if (kind == MemoryKind::managed) {
      context_.call<Relaxed>(driver_.mem_alloc_managed, &start, bytes, CU_MEM_ATTACH_GLOBAL);
    } else {
      context_.call<Relaxed>(driver_.mem_alloc, &start, bytes);
    }
    return reinterpret_cast<std::byte*>(start);
  }

  void free(MemoryKind kind, std::byte* start) noexcept override {
    if (kind == MemoryKind::pageable) {
      operator delete(start, pageable_alignment);
    } else if (is_pinned(kind)) {
      context_.release(driver_.mem_free_host, start);
    } else {
      context_.release(driver_.mem_free, native(start));
    }
  }

  std::optional<PointerInfo> locate(const void* address) override {
    unsigned type = 0;  // stays 0 for an address that the driver does not know
    unsigned managed = 0;
    int ordinal = 0;
    CUdeviceptr for_kernels = 0;  // stays 0 if those of this context cannot reach it
    CUdeviceptr start = 0;
    std::size_t size = 0;
    std::array attributes{CU_POINTER_ATTRIBUTE_MEMORY_TYPE,      CU_POINTER_ATTRIBUTE_IS_MANAGED,
                          CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,   CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                          CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    std::array<void*, attributes.size()> values{&type, &managed, &ordinal, &for_kernels, &start, &size};
    context_.call<Relaxed>(driver_.pointer_get_attributes, attributes.size(), attributes.data(), values.data(),
                           native(address));
    if (type == 0) return std::nullopt;
    const MemoryKind place = type == CU_MEMORYTYPE_HOST ? MemoryKind::pinned : MemoryKind::device;
    PointerInfo info{.kind = managed != 0 ? MemoryKind::managed : place, .this_device = ordinal == context_.device()};
    info.peer_access = !info.this_device && for_kernels != 0;
    if (const std::size_t offset = native(address) - start; offset < size) info.bytes_left = size - offset;
    return info;
  }

  DivisionHandle divide(const void* start, std::size_t bytes) noexcept override {
    DivisionHandle heap{};
    context_.attempt([&] { heap = sanitizer::register_heap(start, bytes); });
    return heap;
  }

  void show_block(DivisionHandle division, const void* start, std::size_t bytes) noexcept override {
    context_.attempt([&] { sanitizer::register_region(division, start, bytes); });
  }

  void hide_block(const void* start) noexcept override {
    context_.attempt([&] { sanitizer::unregister_region(start); });
  }

  StreamHandle create_stream() override {
    CUstream stream = nullptr;
    context_.call<Relaxed>(driver_.stream_create, &stream, CU_STREAM_NON_BLOCKING);
    return std::bit_cast<StreamHandle>(stream);
  }

  void destroy_stream(StreamHandle stream) noexcept override {
    context_.release(driver_.stream_destroy, native(stream));
  }

  bool is_capturing(StreamHandle stream) override {
    const Current scope{context_};
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    const Status status = driver_.stream_is_capturing(native(stream), &capture);
    // The process's default stream waits for every blocking stream, so using it breaks a capture on one of those.
    if (status.code == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) return true;
    context_.check(status);
    return capture != CU_STREAM_CAPTURE_STATUS_NONE;
  }

  bool is_idle(StreamHandle stream) override { return context_.call<Relaxed>(driver_.stream_query, native(stream)); }
  void synchronize(StreamHandle stream) override { context_.call<Relaxed>(driver_.stream_synchronize, native(stream)); }

  void copy(void* to, const void* from, std::size_t bytes, StreamHandle stream) override {
    context_.call<Current>(driver_.memcpy_async, native(to), native(from), bytes, native(stream));
  }

  void fill(void* to, std::byte value, std::size_t bytes, StreamHandle stream) override {
    context_.call<Current>(driver_.memset_d8_async, native(to), std::to_integer<unsigned char>(value), bytes,
                           native(stream));
  }

  void enqueue(std::function<void()> work, StreamHandle stream) override {
    using Work = std::function<void()>;
    // The function is deleted when it has run, so a graph could be launched only once.
    if (is_capturing(stream)) throw SystemError{info_.name + ": a function cannot be queued on a capturing stream"};
    const CUhostFn run_and_delete = [](void* queued) { (*std::unique_ptr<Work>{static_cast<Work*>(queued)})(); };
    auto queued = std::make_unique<Work>(std::move(work));
    context_.call<Current>(driver_.launch_host_func, native(stream), run_and_delete, queued.get());
    std::ignore = queued.release();
  }

  EventHandle create_event() override { return create_event(CU_EVENT_DISABLE_TIMING); }
  EventHandle create_timing_event() override { return create_event(CU_EVENT_DEFAULT); }

  void destroy_event(EventHandle event) noexcept override { context_.release(driver_.event_destroy, native(event)); }

  void record(EventHandle event, StreamHandle stream) override {
    context_.call<Current>(driver_.event_record, native(event), native(stream));
  }

  void record_all(EventHandle event) override {
    context_.call<Relaxed>(driver_.ctx_record_event, context_.handle(), native(event));
  }

  bool is_done(EventHandle event) override { return context_.call<Relaxed>(driver_.event_query, native(event)); }

  void wait(StreamHandle stream, EventHandle event) override {
    context_.call<Current>(driver_.stream_wait_event, native(stream), native(event), CU_EVENT_WAIT_DEFAULT);
  }

  void synchronize(EventHandle event) override { context_.call<Relaxed>(driver_.event_synchronize, native(event)); }

  std::chrono::duration<double> elapsed(EventHandle from, EventHandle to) override {
    float milliseconds = 0;
    context_.call<Relaxed>(driver_.event_elapsed_time, &milliseconds, native(from), native(to));
    return std::chrono::duration<float, std::milli>{milliseconds};
  }

  bool is_peer(const Device& other) const noexcept override {
    return dynamic_cast<const CudaDevice*>(&other) != nullptr;
  }

  void wait_for_peer(StreamHandle stream, Device& peer, EventHandle event) override {
    as_peer(peer);
    wait(stream, event);  // a stream may wait for an event of any context
  }

  void copy_from_peer(void* to, Device& peer, const void* from, std::size_t bytes, StreamHandle stream) override {
    context_.call<Current>(driver_.memcpy_peer_async, native(to), context_.handle(), native(from),
                           as_peer(peer).context_.handle(), bytes, native(stream));
  }

  void open_pages_to(Device& peer) override {
    const CUmemAccessDesc access = access_for(as_peer(peer).context_.device());
    const Relaxed scope{context_};
    const std::scoped_lock lock{mapping_mutex_};
    for (const auto& [start, bytes] : mapped_) context_.check(driver_.mem_set_access(start, bytes, &access, 1));
    const auto is_peers = [&](const CUmemAccessDesc& other) { return other.location.id == access.location.id; };
    if (std::ranges::none_of(access_, is_peers)) access_.push_back(access);
  }

 private:
  EventHandle create_event(unsigned flags) const {
    CUevent event = nullptr;
    context_.call<Relaxed>(driver_.event_create, &event, flags);
    return std::bit_cast<EventHandle>(event);
  }

  CudaDevice& as_peer(Device& other) const {
    if (!is_peer(other)) throw SystemError{fmt::format("{}: {} is not a peer", info_.name, other.info().name)};
    return static_cast<CudaDevice&>(other);
  }

  std::byte* allocate_pageable(std::size_t bytes) const {
    void* const start = operator new(bytes, pageable_alignment, std::nothrow);
    if (start == nullptr)
      throw OutOfMemory{fmt::format("{}: the host has no room for {}", info_.name, format_size(bytes))};
    return static_cast<std::byte*>(start);
  }

  const Driver& driver_ = Driver::get();
  Context context_;
  DeviceInfo info_ = inspect(driver_, context_);

  std::mutex mapping_mutex_;
  std::vector<CUmemAccessDesc> access_{access_for(context_.device())};
  std::map<CUdeviceptr, std::size_t> mapped_;  // each page's size, for a peer that comes later
};

}  // namespace

unsigned count_gpus() {
  const Driver& driver = Driver::get();
  int count = 0;
  Status status = driver.init(0);
  if (!status.failed()) status = driver.device_get_count(&count);
  if (status.failed() && status.code != CUDA_ERROR_NO_DEVICE) throw InvalidInput{driver.describe(status)};
  if (count == 0) throw InvalidInput{"the NVIDIA driver sees no GPU"};
  return static_cast<unsigned>(count);
}

std::shared_ptr<Device> open_gpu(unsigned ordinal) { return std::make_shared<CudaDevice>(ordinal); }

}  // namespace tidemark::cuda

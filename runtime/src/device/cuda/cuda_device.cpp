#include "device/cuda/cuda_device.hpp"

#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <tuple>
#include <utility>

#include <dlfcn.h>
#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/open_captures.hpp"
#include "tidemark/units.hpp"

#include "device/cuda/context.hpp"
#include "device/cuda/driver.hpp"
#include "device/cuda/graph_watch.hpp"
#include "device/cuda/memory.hpp"
#include "device/cuda/sanitizer.hpp"
#include "device/cuda/work_hooks.hpp"
#include "device/gate/poll.hpp"

namespace tidemark::cuda {
namespace {

using Current = Context::Current;
using Relaxed = Context::Relaxed;

CUstream native(StreamHandle stream) { return std::bit_cast<CUstream>(stream); }
CUevent native(EventHandle event) { return std::bit_cast<CUevent>(event); }

DeviceInfo inspect(const Driver& driver, const Context& context) {
  const Relaxed scope{context};
  const CUdevice device = context.device();
  std::array<char, 256> model{};
  CUuuid uuid{};
  std::size_t capacity = 0;
  int virtual_memory = 0;
  context.check(driver.device_get_name(model.data(), model.size(), device));
  context.check(driver.device_get_uuid(&uuid, device));
  context.check(driver.device_total_mem(&capacity, device));
  context.check(
      driver.device_get_attribute(&virtual_memory, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, device));
  const std::size_t page_size = virtual_memory != 0 ? Memory::page_size_of(driver, context) : 2_MiB;
  return {context.name(), model.data(), format_gpu_uuid(uuid.bytes), capacity, page_size, virtual_memory != 0};
}

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(unsigned ordinal) : context_{driver_, ordinal} { open_captures::follow_driver(); }

  const DeviceInfo& info() const noexcept override { return info_; }

  std::size_t free_bytes() override {
    std::size_t available = 0;
    std::size_t total = 0;
    context_.call<Relaxed>(driver_.mem_get_info, &available, &total);
    return available;
  }

  void enter() override { context_.push(); }
  void leave() noexcept override { context_.pop(); }
  bool in_other_context() override { return context_.is_displaced(); }

  std::byte* reserve_range(std::size_t bytes) override { return memory_.reserve_range(bytes); }
  void release_range(std::byte* start, std::size_t bytes) noexcept override { memory_.release_range(start, bytes); }
  Page create_page(std::size_t bytes) override { return memory_.create_page(bytes); }
  Page create_host_page(std::size_t bytes) override { return memory_.create_host_page(bytes); }
  void destroy_page(Page page) noexcept override { memory_.destroy_page(page); }
  void map(std::byte* start, std::span<const Page> pages) override { memory_.map(start, pages); }
  void unmap(std::byte* start, std::size_t bytes) override {
    memory_.unmap(start, bytes);
    exported_memory().remove(address_of(start), bytes);
  }
  bool is_exported(const void* start, std::size_t bytes) override {
    return !knows_exports_ || exported_memory().overlaps(address_of(start), bytes);
  }

  void add_observer(WorkObserver& observer) override {
    follow_work();
    work_gate().add(observer);
  }
  void remove_observer(WorkObserver& observer) noexcept override { work_gate().remove(observer); }
  bool hold_work(std::chrono::nanoseconds timeout) override { return work_gate().close(timeout); }
  void release_work() noexcept override { work_gate().open(); }

  std::byte* allocate(MemoryKind kind, std::size_t bytes) override { return memory_.allocate(kind, bytes); }
  void free(MemoryKind kind, std::byte* start) noexcept override { memory_.free(kind, start); }
  std::optional<PointerInfo> locate(const void* address) override { return memory_.locate(address); }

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

  CaptureId capture_of(StreamHandle stream) override {
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    // Nearly always the answer is no, which this call gives 6 ns sooner than the one that names the capture.
    const Status status = context_.query(driver_.stream_is_capturing, native(stream), &capture);
    if (status.code == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) return CaptureId::none;
    context_.check(status);
    cuuint64_t id = 0;
    if (capture == CU_STREAM_CAPTURE_STATUS_ACTIVE) {
      context_.check(context_.query(driver_.stream_get_capture_info, native(stream), &capture, &id, nullptr, nullptr,
                                    nullptr, nullptr));
    }
    if (capture == CU_STREAM_CAPTURE_STATUS_NONE) return CaptureId::none;
    // CUDA does not promise that its own numbers leave out 0.
    return capture == CU_STREAM_CAPTURE_STATUS_ACTIVE ? CaptureId{id + 1} : CaptureId::invalidated;
  }

  std::unique_ptr<GraphWatch> watch_graph(StreamHandle stream) override {
    return cuda::watch_graph(driver_, context_, native(stream));
  }

  std::uint64_t stream_id(StreamHandle stream) override {
    unsigned long long id = 0;
    context_.check(context_.query(driver_.stream_get_id, native(stream), &id));
    return id;
  }

  bool is_idle(StreamHandle stream) override { return context_.call<Relaxed>(driver_.stream_query, native(stream)); }
  void synchronize(StreamHandle stream) override { context_.call<Relaxed>(driver_.stream_synchronize, native(stream)); }

  void copy(void* to, const void* from, std::size_t bytes, StreamHandle stream) override {
    context_.call<Current>(driver_.memcpy_async, address_of(to), address_of(from), bytes, native(stream));
  }

  void fill(void* to, std::byte value, std::size_t bytes, StreamHandle stream) override {
    context_.call<Current>(driver_.memset_d8_async, address_of(to), std::to_integer<unsigned char>(value), bytes,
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

  bool record_all(EventHandle event) override {
    const Relaxed scope{context_};
    const Status status = driver_.ctx_record_event(context_.handle(), native(event));
    if (status.code == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED) return false;
    context_.check(status);
    return true;
  }

  bool is_done(EventHandle event) override { return context_.call<Relaxed>(driver_.event_query, native(event)); }

  void wait(StreamHandle stream, EventHandle event) override {
    context_.call<Current>(driver_.stream_wait_event, native(stream), native(event), CU_EVENT_WAIT_DEFAULT);
  }

  void synchronize(EventHandle event) override { context_.call<Relaxed>(driver_.event_synchronize, native(event)); }

  bool synchronize_within(EventHandle event, std::chrono::nanoseconds timeout) override {
    return detail::poll_for(timeout, [&] { return is_done(event); });
  }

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
    context_.call<Current>(driver_.memcpy_peer_async, address_of(to), context_.handle(), address_of(from),
                           as_peer(peer).context_.handle(), bytes, native(stream));
  }

  void open_pages_to(Device& peer) override { memory_.open_pages_to(as_peer(peer).context_.device()); }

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

  const Driver& driver_ = Driver::get();
  Context context_;
  DeviceInfo info_ = inspect(driver_, context_);
  Memory memory_{driver_, context_, info_.page_size};
  const bool knows_exports_ = follow_exports();
};

}  // namespace

void check_driver() {
  if (dlopen("libcuda.so.1", RTLD_NOW) != nullptr) Driver::get();
}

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

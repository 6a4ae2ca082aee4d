#include <cstring>
#include <initializer_list>
#include <memory>
#include <type_traits>
#include <utility>

#include <fmt/format.h>

#include "tidemark/call.hpp"
#include "tidemark/devices.hpp"
#include "tidemark/error.hpp"
#include "tidemark/fork.hpp"
#include "tidemark/literal.hpp"
#include "tidemark/units.hpp"

#include "device/gate/poll.hpp"
#include "device/gate/work_gate.hpp"
#include "device/host/host_memory.hpp"
#include "device/host/host_streams.hpp"

namespace tidemark {
namespace {

/// Made as the library loads. A child forked while another thread made a function's static would wait for it for ever.
template <Literal name>
const Call driver_call{name.text.data(), CallKind::driver};

class HostDevice final : public Device {
 public:
  HostDevice(std::size_t capacity, unsigned ordinal)
      : info_{.name = fmt::format("host:{}", ordinal),
              .model = "host memory",
              .capacity = capacity,
              .page_size = 2_MiB,
              .virtual_memory = true} {}

  bool is_inherited() const noexcept { return !birth_.is_current(); }

  const DeviceInfo& info() const noexcept override { return info_; }
  std::size_t free_bytes() override {
    return call<"host.free_bytes">([&] { return memory_.free_bytes(); });
  }

  void enter() override {
    call<"host.enter">([] {});
  }
  void leave() noexcept override {
    release<"host.leave">([] {});
  }
  bool in_other_context() override { return false; }

  std::byte* reserve_range(std::size_t bytes) override {
    return call<"host.reserve_range">([&] { return memory_.reserve_range(bytes); });
  }
  void release_range(std::byte* start, std::size_t bytes) noexcept override {
    release<"host.release_range">([&] { memory_.release_range(start, bytes); });
  }
  Page create_page(std::size_t bytes) override {
    return call<"host.create_page">([&] { return memory_.create_page(bytes); });
  }
  Page create_host_page(std::size_t bytes) override {
    return call<"host.create_host_page">([&] { return memory_.create_host_page(bytes); });
  }
  void destroy_page(Page page) noexcept override {
    release<"host.destroy_page">([&] { memory_.destroy_page(page); });
  }
  void map(std::byte* start, std::span<const Page> pages) override {
    call<"host.map">([&] { memory_.map(start, pages); });
  }
  void unmap(std::byte* start, std::size_t bytes) override {
    call<"host.unmap">([&] { memory_.unmap(start, bytes); });
  }
  bool is_exported(const void* /*start*/, std::size_t /*bytes*/) override { return false; }

  void add_observer(WorkObserver& observer) override {
    call<"host.add_observer">([&] { gate_.add(observer); });
  }
  void remove_observer(WorkObserver& observer) noexcept override {
    release<"host.remove_observer">([&] { gate_.remove(observer); });
  }
  bool hold_work(std::chrono::nanoseconds timeout) override {
    return call<"host.hold_work">([&] { return gate_.close(timeout); });
  }
  void release_work() noexcept override {
    release<"host.release_work">([&] { gate_.open(); });
  }

  std::byte* allocate(MemoryKind kind, std::size_t bytes) override {
    return call<"host.allocate">([&] { return memory_.allocate(kind, bytes); });
  }
  void free(MemoryKind kind, std::byte* start) noexcept override {
    release<"host.free">([&] {
      streams_.synchronize_all();
      memory_.free(kind, start);
    });
  }
  std::optional<PointerInfo> locate(const void* address) override {
    return call<"host.locate">([&] { return memory_.locate(address); });
  }

  StreamHandle create_stream() override {
    return call<"host.create_stream">([&] { return streams_.create_stream(); });
  }
  void destroy_stream(StreamHandle stream) noexcept override {
    release<"host.destroy_stream">([&] { streams_.destroy_stream(stream); });
  }
  bool is_capturing(StreamHandle /*stream*/) override {
    return call<"host.is_capturing">([] { return false; });
  }
  CaptureId capture_of(StreamHandle /*stream*/) override { return CaptureId::none; }
  std::unique_ptr<GraphWatch> watch_graph(StreamHandle /*stream*/) override {
    throw SystemError{info_.name + ": the stream is not capturing"};
  }
  std::uint64_t stream_id(StreamHandle stream) override {
    require_birth_process();
    return streams_.stream_id(stream);
  }
  bool is_idle(StreamHandle stream) override {
    return call<"host.is_idle">([&] { return streams_.is_idle(stream); });
  }
  void synchronize(StreamHandle stream) override {
    call<"host.synchronize_stream">([&] { streams_.synchronize(stream); });
  }

  void copy(void* to, const void* from, std::size_t bytes, StreamHandle stream) override {
    call<"host.copy">([&] { submit([=] { std::memcpy(to, from, bytes); }, stream, {to, from}); });
  }
  void fill(void* to, std::byte value, std::size_t bytes, StreamHandle stream) override {
    call<"host.fill">([&] { submit([=] { std::memset(to, std::to_integer<int>(value), bytes); }, stream, {to}); });
  }
  void enqueue(std::function<void()> work, StreamHandle stream) override {
    call<"host.enqueue">([&] { submit(std::move(work), stream, {}); });
  }

  EventHandle create_event() override {
    return call<"host.create_event">([&] { return streams_.create_event(); });
  }
  EventHandle create_timing_event() override {
    return call<"host.create_event">([&] { return streams_.create_timing_event(); });
  }
  void destroy_event(EventHandle event) noexcept override {
    release<"host.destroy_event">([&] { streams_.destroy_event(event); });
  }
  void record(EventHandle event, StreamHandle stream) override {
    call<"host.record">([&] { streams_.record(event, stream); });
  }
  bool record_all(EventHandle event) override {
    call<"host.record_all">([&] { streams_.record_all(event); });
    return true;
  }
  bool is_done(EventHandle event) override {
    return call<"host.is_done">([&] { return streams_.is_done(event); });
  }
  void wait(StreamHandle stream, EventHandle event) override {
    call<"host.wait">([&] { streams_.wait(stream, event); });
  }
  void synchronize(EventHandle event) override {
    call<"host.synchronize_event">([&] { streams_.synchronize(event); });
  }
  bool synchronize_within(EventHandle event, std::chrono::nanoseconds timeout) override {
    return call<"host.synchronize_event">(
        [&] { return detail::poll_for(timeout, [&] { return streams_.is_done(event); }); });
  }
  std::chrono::duration<double> elapsed(EventHandle from, EventHandle to) override {
    return call<"host.elapsed">([&] { return streams_.elapsed(from, to); });
  }

  bool is_peer(const Device& other) const noexcept override {
    return dynamic_cast<const HostDevice*>(&other) != nullptr;
  }
  void wait_for_peer(StreamHandle stream, Device& peer, EventHandle event) override {
    call<"host.wait_for_peer">([&] { streams_.wait_for_peer(stream, as_peer(peer).streams_, event); });
  }
  void copy_from_peer(void* to, Device& peer, const void* from, std::size_t bytes, StreamHandle stream) override {
    call<"host.copy_from_peer">([&] {
      as_peer(peer);
      submit([=] { std::memcpy(to, from, bytes); }, stream, {to});
    });
  }
  /// All host devices share the process's addresses already.
  void open_pages_to(Device& peer) override {
    call<"host.open_pages_to">([&] { as_peer(peer); });
  }

 private:
  void require_birth_process() const {
    if (is_inherited()) throw SystemError{info_.name + " was opened before this process was forked; open it again"};
  }

  void submit(std::function<void()> work, StreamHandle stream, std::initializer_list<const void*> addresses) {
    const detail::WorkGate::Pass pass{gate_};
    streams_.enqueue(std::move(work), stream);
    for (const void* address : addresses) gate_.note(address);
  }

  HostDevice& as_peer(Device& other) const {
    if (!is_peer(other)) throw SystemError{fmt::format("{}: {} is not a peer", info_.name, other.info().name)};
    auto& peer = static_cast<HostDevice&>(other);
    peer.require_birth_process();
    return peer;
  }

  template <Literal name, class Body>
  std::invoke_result_t<Body> call(Body body) const {
    require_birth_process();
    const CallScope scope{driver_call<name>};
    return body();
  }

  template <Literal name, class Body>
  void release(Body body) const noexcept {
    if (is_inherited()) return;
    try {
      call<name>(body);
    } catch (const Error& error) {
      diagnose(error.what());
    }
  }

  BirthProcess birth_;
  DeviceInfo info_;
  detail::WorkGate gate_;
  detail::HostMemory memory_{info_};
  detail::HostStreams streams_{info_.name};  ///< last, so that queued work ends before the memory goes
};

}  // namespace

std::shared_ptr<Device> make_host_device(std::size_t capacity, unsigned ordinal) {
  // A forked child has none of the threads to join and none of the memory to unmap, so it leaks the device.
  const auto close = [](const HostDevice* device) {
    if (!device->is_inherited()) delete device;
  };
  return {new HostDevice{capacity, ordinal}, close};
}

}  // namespace tidemark

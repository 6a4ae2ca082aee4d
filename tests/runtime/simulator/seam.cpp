// The simulator as a Device.

#include <algorithm>
#include <cstring>
#include <utility>

#include "tidemark/error.hpp"

#include "runtime/simulator/simulator.hpp"

namespace tidemark::test {

class Simulator::Watch final : public GraphWatch {
 public:
  Watch(Simulator& device, GraphId graph) : device_{device}, graph_{graph} {}

  bool is_capturing() noexcept override {
    const Lock lock{device_.mutex_};
    return device_.graph_of(graph_).capturing;
  }

  bool is_destroyed() noexcept override {
    const Lock lock{device_.mutex_};
    const Graph& graph = device_.graph_of(graph_);
    return graph.destroyed &&
           std::ranges::all_of(graph.launches, [&](const Clock& launch) { return device_.query(launch); });
  }

 private:
  Simulator& device_;
  GraphId graph_;
};

std::size_t Simulator::free_bytes() {
  const Lock lock = begin_call("free_bytes");
  return memory_.free_bytes();
}

void Simulator::enter() { const Lock lock = begin_call("enter"); }

void Simulator::leave() noexcept { const Lock lock = begin_release(); }

std::byte* Simulator::reserve_range(std::size_t bytes) {
  const Lock lock = begin_call("reserve_range");
  return memory_.reserve_range(bytes);
}

void Simulator::release_range(std::byte* start, std::size_t bytes) noexcept {
  const Lock lock = begin_release();
  memory_.release_range(start, bytes);
}

Page Simulator::create_page(std::size_t bytes) {
  const Lock lock = begin_call("create_page");
  return memory_.create_page(bytes, false);
}

Page Simulator::create_host_page(std::size_t bytes) {
  const Lock lock = begin_call("create_host_page");
  return memory_.create_page(bytes, true);
}

void Simulator::destroy_page(Page page) noexcept {
  const Lock lock = begin_release();
  memory_.destroy_page(page);
}

void Simulator::map(std::byte* start, std::span<const Page> pages) {
  const Lock lock = begin_call("map");
  memory_.map(start, pages);
}

void Simulator::unmap(std::byte* start, std::size_t bytes) {
  const Lock lock = begin_call("unmap");
  memory_.unmap(start, bytes);
  exported_.erase(exported_.lower_bound(start), exported_.lower_bound(start + bytes));
}

bool Simulator::is_exported(const void* start, std::size_t bytes) {
  const Lock lock{mutex_};
  return exported_.lower_bound(start) != exported_.lower_bound(static_cast<const std::byte*>(start) + bytes);
}

void Simulator::add_observer(WorkObserver& observer) {
  const Lock lock = begin_call("add_observer");
  was_observed_ = true;
  gate_.add(observer);
}

bool Simulator::hold_work(std::chrono::nanoseconds timeout) {
  if (const Lock lock = begin_call("hold_work"); !was_observed_) violations_.add("hold_work with no observer");
  if (!gate_.close(timeout)) return false;
  is_held_ = true;
  return true;
}

void Simulator::release_work() noexcept {
  is_held_ = false;
  gate_.open();
}

std::byte* Simulator::allocate(MemoryKind kind, std::size_t bytes) {
  const Lock lock = begin_call("allocate");
  return memory_.allocate(kind, bytes);
}

void Simulator::free(MemoryKind kind, std::byte* start) noexcept {
  const Lock lock = begin_release();
  forbid_during_capture("free");
  wait_on_host(all_steps());
  machine_->bounds.free(start);
  memory_.free(kind, start);
}

DivisionHandle Simulator::divide(const void* start, std::size_t bytes) noexcept {
  const Lock lock = begin_release();
  machine_->bounds.divide(start, bytes);
  return {};
}

void Simulator::show_block(DivisionHandle /*division*/, const void* start, std::size_t bytes) noexcept {
  const Lock lock = begin_release();
  machine_->bounds.show(start, bytes);
}

void Simulator::hide_block(const void* start) noexcept {
  const Lock lock = begin_release();
  machine_->bounds.hide(start);
}

std::optional<PointerInfo> Simulator::locate(const void* address) {
  const Lock lock = begin_call("locate");
  const Memory* const owner = machine_->owner_of(address);
  const std::optional<MemoryKind> kind = owner == nullptr ? std::nullopt : owner->kind_at(address);
  if (!kind || kind == MemoryKind::pageable) return std::nullopt;
  return PointerInfo{.kind = *kind, .this_device = owner == &memory_};
}

StreamHandle Simulator::create_stream() {
  const Lock lock = begin_call("create_stream");
  return handles_.create_stream();
}

void Simulator::destroy_stream(StreamHandle stream) noexcept {
  const Lock lock = begin_release();
  const std::optional<StreamId> id = handles_.destroy_stream(stream);
  if (id && captures_.erase(*id) == 1) {
    violations_.add("destroy_stream on stream {} while it is capturing", fmt::underlying(*id));
  }
}

bool Simulator::is_capturing(StreamHandle stream) {
  const Lock lock = begin_call("is_capturing");
  return captures_.contains(handles_.stream(stream, "is_capturing"));
}

CaptureId Simulator::capture_of(StreamHandle stream) {
  const Lock lock{mutex_};
  // It is too frequent to count as a call, but fails like any other after a fault.
  if (failure_fired_ && failure_ == Failure::fault) throw DriverShutDown{info_.name + ": capture_of after a fault"};
  const auto capture = captures_.find(handles_.stream(stream, "capture_of"));
  return capture == captures_.end() ? CaptureId::none : CaptureId{fmt::underlying(capture->second) + 1};
}

std::unique_ptr<GraphWatch> Simulator::watch_graph(StreamHandle stream) {
  const Lock lock = begin_call("watch_graph");
  const auto capture = captures_.find(handles_.stream(stream, "watch_graph"));
  if (capture == captures_.end()) throw SystemError{info_.name + ": the stream is not capturing"};
  return std::make_unique<Watch>(*this, capture->second);
}

std::uint64_t Simulator::stream_id(StreamHandle stream) {
  const Lock lock{mutex_};
  return fmt::underlying(outside_capture(stream, "stream_id"));
}

bool Simulator::is_idle(StreamHandle stream) {
  const Lock lock = begin_call("is_idle");
  return query(scheduler_.work_of(outside_capture(stream, "is_idle")));
}

void Simulator::synchronize(StreamHandle stream) {
  const Lock lock = begin_call("synchronize");
  wait_on_host(scheduler_.steps_of(outside_capture(stream, "synchronize")));
}

void Simulator::copy(void* to, const void* from, std::size_t bytes, StreamHandle stream) {
  const Pass pass{gate_};
  const Lock lock = begin_call("copy");
  const Touch source{.what = "a copy", .access = Access::read, .start = from, .bytes = bytes, .may_be_pageable = true};
  const Touch target{.what = "a copy", .access = Access::write, .start = to, .bytes = bytes, .may_be_pageable = true};
  submit({{source, target}, [=] { std::memcpy(to, from, bytes); }}, handles_.stream(stream, "copy"));
  gate_.note(to);
  gate_.note(from);
}

void Simulator::fill(void* to, std::byte value, std::size_t bytes, StreamHandle stream) {
  const Pass pass{gate_};
  const Lock lock = begin_call("fill");
  const Touch target{.what = "a fill", .access = Access::write, .start = to, .bytes = bytes};
  submit({{target}, [=] { std::memset(to, std::to_integer<int>(value), bytes); }}, handles_.stream(stream, "fill"));
  gate_.note(to);
}

void Simulator::enqueue(std::function<void()> work, StreamHandle stream) {
  const Pass pass{gate_};
  const Lock lock = begin_call("enqueue");
  scheduler_.push(outside_capture(stream, "enqueue"), std::move(work));
}

EventHandle Simulator::create_event() {
  const Lock lock = begin_call("create_event");
  return handles_.create_event();
}

void Simulator::destroy_event(EventHandle event) noexcept {
  const Lock lock = begin_release();
  handles_.destroy_event(event);
}

void Simulator::record(EventHandle event, StreamHandle stream) {
  const Lock lock = begin_call("record");
  handles_.event(event, "record") = scheduler_.record(outside_capture(stream, "record"));
}

bool Simulator::record_all(EventHandle event) {
  const Lock lock = begin_call("record_all");
  forbid_during_capture("record_all");
  if (!captures_.empty()) return false;
  handles_.event(event, "record_all") = all_steps();
  return true;
}

bool Simulator::is_done(EventHandle event) {
  const Lock lock = begin_call("is_done");
  return query(handles_.event(event, "is_done"));
}

void Simulator::wait(StreamHandle stream, EventHandle event) {
  const Lock lock = begin_call("wait");
  const StreamId id = outside_capture(stream, "wait");
  const Clock& clock = handles_.event(event, "wait");
  if (!scheduler_.has_run(clock)) ++stream_waits_;
  scheduler_.wait(id, clock);
}

void Simulator::synchronize(EventHandle event) {
  const Lock lock = begin_call("synchronize");
  wait_on_host(handles_.event(event, "synchronize"));
}

bool Simulator::synchronize_within(EventHandle event, std::chrono::nanoseconds /*timeout*/) {
  const Lock lock = begin_call("synchronize_within");
  const Clock& clock = handles_.event(event, "synchronize_within");
  if (!stalled_) wait_on_host(clock);
  return query(clock);
}

bool Simulator::is_peer(const Device& other) const noexcept {
  const auto* const simulator = dynamic_cast<const Simulator*>(&other);
  return simulator != nullptr && simulator->machine_ == machine_;
}

void Simulator::wait_for_peer(StreamHandle stream, Device& peer, EventHandle event) {
  const Lock lock = begin_call("wait_for_peer");
  const Clock& clock = as_peer(peer).handles_.event(event, "wait_for_peer");
  scheduler_.wait(outside_capture(stream, "wait_for_peer"), clock);
}

void Simulator::copy_from_peer(void* to, Device& peer, const void* from, std::size_t bytes, StreamHandle stream) {
  const Pass pass{gate_};
  const Lock lock = begin_call("copy_from_peer");
  if (as_peer(peer).memory_.kind_at(from) != MemoryKind::device) {
    violations_.add("copy_from_peer of {}, which is not device memory of {}", from, peer.info().name);
  }
  const Touch source{.what = "a copy", .access = Access::read, .start = from, .bytes = bytes, .may_be_a_peers = true};
  const Touch target{.what = "a copy", .access = Access::write, .start = to, .bytes = bytes};
  submit({{source, target}, [=] { std::memcpy(to, from, bytes); }}, outside_capture(stream, "copy_from_peer"));
}

void Simulator::open_pages_to(Device& peer) {
  const Lock lock = begin_call("open_pages_to");
  as_peer(peer).opened_by_peers_.insert(&memory_);
}

Simulator& Simulator::as_peer(Device& other) const {
  if (!is_peer(other)) throw SystemError{fmt::format("{}: {} is not a peer", info_.name, other.info().name)};
  return static_cast<Simulator&>(other);
}

Simulator::Lock Simulator::begin_call(const char* call) {
  if (intruded_thread_ == std::this_thread::get_id() && intruder_ && !is_held_) {
    const std::function<void()> intruder = std::exchange(intruder_, {});  // so that its own calls do not run it
    intruder();
    intruder_ = intruder;
  }
  Lock lock = begin_release();
  if (calls_to_failure_ == 0) return lock;
  if (--calls_to_failure_ != 0) return lock;
  failure_fired_ = true;
  const std::string message = fmt::format("{}: {} failed on request", info_.name, call);
  if (failure_ == Failure::out_of_memory) throw OutOfMemory{message};
  if (failure_ == Failure::fault) {
    calls_to_failure_ = 1;
    wait_on_host(all_steps());
    throw DriverShutDown{message};
  }
  throw SystemError{message};
}

Simulator::Lock Simulator::begin_release() noexcept {
  Lock lock{mutex_};
  ++calls_;
  return lock;
}

void Simulator::forbid_during_capture(const char* call) {
  if (captures_.empty()) return;
  violations_.add("{} while stream {} is capturing", call, fmt::underlying(captures_.begin()->first));
}

bool Simulator::query(const Clock& clock) {
  if (!scheduler_.has_run(clock)) return false;
  scheduler_.learn(clock);
  return true;
}

void Simulator::wait_on_host(const Clock& clock) {
  if (scheduler_.run(clock)) ++host_waits_;
  scheduler_.learn(clock);
}

}  // namespace tidemark::test

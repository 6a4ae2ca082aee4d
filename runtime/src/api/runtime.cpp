#include "tidemark/runtime.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "tidemark/devices.hpp"
#include "tidemark/events.hpp"
#include "tidemark/profiler.hpp"

#include "allocator/graph_state.hpp"
#include "api/calls.hpp"
#include "api/describe.hpp"
#include "api/internals.hpp"
#include "api/warm_calls.hpp"
#include "buffers/stream_state.hpp"
#include "locality/verdict.hpp"

namespace tidemark {
namespace {

using detail::Allocator;
using detail::Core;
using detail::StreamState;

MemoryReport report(Core& core) {
  Allocator& allocator = core.allocator;
  const DeviceInfo& info = allocator.device().info();
  MemoryReport report{.device = info.name, .model = info.model, .uuid = info.uuid, .total_bytes = info.capacity};
  for (const detail::Pool& pool : allocator.pools()) report.pools.push_back(pool.stats());
  report.samples = core.residency.counters().samples();
  core.checks.add_samples(report.samples);
  try {
    report.free_bytes = allocator.device().free_bytes();
  } catch (const Error&) {
    report.free_bytes = std::nullopt;
  }
  return report;
}

template <class Use>
[[gnu::noinline]] auto with_other_stream(const std::shared_ptr<Core>& core, StreamHandle handle, Use use) {
  core->allocator.require_own_process();
  if (const std::shared_ptr<StreamState> known = core->streams.find(handle)) return use(*known);
  return use(StreamState{core, handle, StreamState::Ownership::bare, "bare"});
}

/// Calls `use` with the stream that Runtime::stream_for would give, but makes no public call of its own.
template <class Use>
auto with_stream(const std::shared_ptr<Core>& core, StreamHandle handle, Use use) {
  const StreamState* made = core->streams.find_made(handle);
  return made != nullptr ? use(*made) : with_other_stream(core, handle, use);
}

}  // namespace

struct Runtime::State {
  State(std::shared_ptr<Device> device, const RuntimeOptions& options)
      : core{Core::create(std::move(device), options)}, source{[this] { return report(*core); }} {
    detail::register_allocator(std::shared_ptr<Allocator>{core, &core->allocator});
  }

  /// For every call but allocate and free, which check for themselves.
  Allocator& checked() const {
    core->allocator.require_own_process();
    return core->allocator;
  }

  const Profiler profiler;
  const std::shared_ptr<Core> core;
  const MemorySource source;

  // A handle has one timeline however often it is wrapped, or a capture through one wrapper would be hidden from the
  // rest.
  std::mutex borrowing;
};

const std::shared_ptr<Core>& detail::Internals::core(const Runtime& runtime) {
  runtime.state_->checked();
  return runtime.state_->core;
}

Runtime::Runtime(const RuntimeOptions& options) {
  const Profiler early;  // so that a log which a variable asks for has this call too
  const CallScope scope{calls::open_runtime};
  std::shared_ptr<Device> device = options.device ? open_device(*options.device) : current_device();
  describe(scope, *device);
  state_ = std::make_unique<State>(std::move(device), options);
}

Runtime::Runtime(std::shared_ptr<Device> device, const RuntimeOptions& options) {
  const Profiler early;
  const CallScope scope{calls::open_runtime};
  if (device == nullptr || options.device) throw InvalidInput{"device: give either an open device or the name of one"};
  describe(scope, *device);
  state_ = std::make_unique<State>(std::move(device), options);
}

Runtime::~Runtime() {
  if (state_->core->allocator.forked()) {
    [[maybe_unused]] const State* parents = state_.release();
    return;
  }
  const CallScope scope{calls::close_runtime};
  describe(scope, device());
  events::flush();  // for its last figures
  state_->core->extension.close();
  state_.reset();
}

Device& Runtime::device() const noexcept { return state_->core->allocator.device(); }

Backing Runtime::backing() const noexcept { return state_->core->allocator.pool(MemoryKind::device).backing(); }

Stream Runtime::make_stream(std::string_view name) {
  const CallScope scope{calls::make_stream};
  scope.describe([&](CallLine& line) { describe(line, device()).argument("name", name); });
  const StreamHandle handle = scope.result(state_->checked().device().create_stream());
  std::shared_ptr<StreamState> stream;
  try {
    stream = std::make_shared<StreamState>(state_->core, handle, StreamState::Ownership::owned, name);
  } catch (...) {
    device().destroy_stream(handle);
    throw;
  }
  state_->core->streams.add(stream);
  return Stream{std::move(stream)};
}

Stream Runtime::borrow_stream(StreamHandle handle, std::string_view name) {
  if (handle == StreamHandle::per_thread) return bare_stream(handle);
  const CallScope scope{calls::borrow_stream};
  scope.describe([&](CallLine& line) { describe(line, device()).argument("handle", handle).argument("name", name); });
  state_->checked();
  const std::scoped_lock lock{state_->borrowing};
  std::shared_ptr<StreamState> stream = state_->core->streams.find(handle);
  if (stream == nullptr) {
    stream = std::make_shared<StreamState>(state_->core, handle, StreamState::Ownership::borrowed, name);
    state_->core->streams.add(stream);
  }
  return Stream{std::move(stream)};
}

Stream Runtime::bare_stream(StreamHandle handle) {
  const CallScope scope{calls::bare_stream};
  scope.describe([&](CallLine& line) { describe(line, device()).argument("handle", handle); });
  state_->checked();
  return Stream{std::make_shared<StreamState>(state_->core, handle, StreamState::Ownership::bare, "bare")};
}

Stream Runtime::framework_stream(StreamHandle handle, std::string_view name) {
  const CallScope scope{calls::framework_stream};
  scope.describe([&](CallLine& line) { describe(line, device()).argument("handle", handle).argument("name", name); });
  state_->checked();
  return Stream{std::make_shared<StreamState>(state_->core, handle, StreamState::Ownership::framework, name)};
}

Stream Runtime::stream_for(StreamHandle handle) {
  const CallScope scope{calls::stream_for};
  scope.describe([&](CallLine& line) { describe(line, device()).argument("handle", handle); });
  state_->checked();
  if (std::shared_ptr<StreamState> stream = state_->core->streams.find(handle)) return Stream{std::move(stream)};
  return bare_stream(handle);
}

Allocation Runtime::allocate(std::size_t bytes, const Stream& stream, const AllocationOptions& options) {
  void* block = timed_allocate(*state_->core, bytes, *stream.state_, options);
  return {{stream.state_->core, &state_->core->allocator}, block, bytes};
}

void Allocation::reset() noexcept {
  if (data_ != nullptr) timed_free(*allocator_, std::exchange(data_, nullptr));
  size_ = 0;
  allocator_.reset();
}

void* Runtime::allocate_raw(std::size_t bytes, const Stream& stream, const AllocationOptions& options) {
  return timed_allocate(*state_->core, bytes, *stream.state_, options);
}

bool Runtime::free_raw(void* block) noexcept { return timed_free(state_->core->allocator, block); }

void* Runtime::allocate_raw(std::size_t bytes, StreamHandle stream, const AllocationOptions& options) {
  return with_stream(state_->core, stream,
                     [&](const StreamState& user) { return timed_allocate(*state_->core, bytes, user, options); });
}

bool Runtime::free_raw(void* block, StreamHandle stream) noexcept {
  Allocator& allocator = state_->core->allocator;
  if (allocator.forked()) return true;
  try {
    with_stream(state_->core, stream, [&](const StreamState& user) { timed_free_on(allocator, block, user); });
    return true;
  } catch (const DriverShutDown&) {
    return free_raw(block);  // no work is left to wait for
  } catch (const std::exception& error) {
    diagnose(error.what());
    return false;
  }
}

void Runtime::use_on(const void* block, const Stream& stream) {
  const CallScope scope{calls::use_on};
  scope.describe([&](CallLine& line) { describe(line, *stream.state_).argument("block", block); });
  Allocator& allocator = state_->core->allocator;
  const StreamState& user = *stream.state_;
  const detail::StreamTimeline& timeline = user.timeline_in(allocator);
  if (user.is_foreign()) return allocator.use_on(block, *user.timeline_for_blocks());
  allocator.use_on(block, timeline);
}

void Runtime::share_with(Runtime& peer) {
  const CallScope scope{calls::share_with};
  scope.describe([&](CallLine& line) { describe(line, device()).argument("peer", peer.device().info().name); });
  Allocator& own = state_->checked();
  Allocator& other = peer.state_->checked();
  if (backing() == Backing::pages) device().open_pages_to(peer.device());
  if (&own == &other) return;
  // Both ways, so that neither records an event for the other's context during a capture there.
  own.timelines().add_peer(other.shared_device(), {peer.state_->core, &other.timelines()});
  other.timelines().add_peer(own.shared_device(), {state_->core, &own.timelines()});
}

AnyBuffer Runtime::buffer(ElementType type, std::size_t size, const BufferOptions& options) {
  state_->checked();
  return detail::make_buffer(state_->core, type, size, options);
}

GraphMemory Runtime::make_graph_memory() {
  const CallScope scope{calls::make_graph_memory};
  describe(scope, device());
  const auto release = [core = state_->core](const detail::GraphState* graph) {
    if (core->allocator.forked()) return;
    const CallScope releasing{calls::release_graph_memory};
    describe(releasing, core->allocator.device());
    delete graph;
  };
  return GraphMemory{{new detail::GraphState{state_->checked()}, release}};
}

std::size_t Runtime::trim() {
  const CallScope scope{calls::trim};
  describe(scope, device());
  state_->checked();
  return scope.result(state_->core->residency.trim());
}

std::size_t Runtime::trim(MemoryKind kind) {
  const CallScope scope{calls::trim};
  scope.describe([&](CallLine& line) { describe(line, device()).argument("kind", to_string(kind)); });
  return scope.result(state_->checked().trim(kind));
}

PoolStats Runtime::stats(MemoryKind kind) const {
  const CallScope scope{calls::stats};
  scope.describe([&](CallLine& line) { describe(line, device()).argument("kind", to_string(kind)); });
  return state_->checked().pool(kind).stats();
}

BufferStats Runtime::buffer_stats() const {
  const CallScope scope{calls::stats};
  describe(scope, device());
  return detail::Internals::core(*this)->residency.counters().stats();
}

void Runtime::reset_peaks() {
  const CallScope scope{calls::reset_peaks};
  describe(scope, device());
  for (detail::Pool& pool : state_->checked().pools()) pool.reset_peaks();
}

void Runtime::validate() const {
  const CallScope scope{calls::validate};
  describe(scope, device());
  for (const detail::Pool& pool : state_->checked().pools()) pool.validate();
}

}  // namespace tidemark

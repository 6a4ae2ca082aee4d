#include "tidemark/runtime.hpp"

#include <map>
#include <mutex>
#include <utility>

#include "tidemark/call.hpp"
#include "tidemark/devices.hpp"
#include "tidemark/profiler.hpp"

#include "allocator/allocator.hpp"
#include "api/graph_state.hpp"
#include "api/stream_state.hpp"

namespace tidemark {
namespace {

using detail::Allocator;
using detail::StreamState;

const Call& open_call() {
  static const Call call{"open_runtime", CallKind::api};
  return call;
}

void* timed_allocate(Allocator& allocator, std::size_t bytes, const StreamState& stream,
                     const AllocationOptions& options) {
  static const Call call{"allocate", CallKind::api};
  const CallScope scope{call};
  return allocator.allocate(bytes, stream.lane_in(allocator), options);
}

bool timed_free(Allocator& allocator, void* block) noexcept {
  static const Call call{"free", CallKind::api};
  CallScope scope{call};
  const bool freed = allocator.free(block);
  if (!freed) scope.fail();
  return freed;
}

MemoryReport report(Allocator& allocator) {
  const DeviceInfo& info = allocator.device().info();
  MemoryReport report{.device = info.name, .model = info.model, .uuid = info.uuid, .total_bytes = info.capacity};
  for (const detail::Pool& pool : allocator.pools()) report.pools.push_back(pool.stats());
  try {
    report.free_bytes = allocator.device().free_bytes();
  } catch (const Error&) {
    report.free_bytes = std::nullopt;
  }
  return report;
}

}  // namespace

struct Runtime::State {
  State(std::shared_ptr<Device> device, const RuntimeOptions& options)
      : allocator{Allocator::create(std::move(device), options)}, source{[this] { return report(*allocator); }} {}

  /// For every call but allocate and free, which check for themselves.
  Allocator& checked() const {
    allocator->require_own_process();
    return *allocator;
  }

  /// Needs streams_mutex.
  void remember(const std::shared_ptr<StreamState>& stream) {
    std::erase_if(streams, [](const auto& entry) { return entry.second.expired(); });
    streams[stream->handle] = stream;
  }

  const Profiler profiler;
  const std::shared_ptr<Allocator> allocator;
  const MemorySource source;

  // A handle has one lane however often it is wrapped, or a capture through one wrapper would be hidden from the rest.
  std::mutex streams_mutex;
  std::map<StreamHandle, std::weak_ptr<StreamState>> streams;
};

Runtime::Runtime(const RuntimeOptions& options) {
  const CallScope scope{open_call()};
  state_ = std::make_unique<State>(options.device ? open_device(*options.device) : current_device(), options);
}

Runtime::Runtime(std::shared_ptr<Device> device, const RuntimeOptions& options) {
  const CallScope scope{open_call()};
  if (device == nullptr || options.device) throw InvalidInput{"device: give either an open device or the name of one"};
  state_ = std::make_unique<State>(std::move(device), options);
}

Runtime::~Runtime() {
  if (state_->allocator->forked()) {
    [[maybe_unused]] const State* parents = state_.release();
    return;
  }
  static const Call call{"close_runtime", CallKind::api};
  const CallScope scope{call};
  state_.reset();
}

Device& Runtime::device() const noexcept { return state_->allocator->device(); }

Stream Runtime::make_stream(std::string_view name) {
  static const Call call{"make_stream", CallKind::api};
  const CallScope scope{call};
  const StreamHandle handle = state_->checked().device().create_stream();
  std::shared_ptr<StreamState> stream;
  try {
    stream = std::make_shared<StreamState>(state_->allocator, handle, StreamState::Tenure::owned, name);
  } catch (...) {
    device().destroy_stream(handle);
    throw;
  }
  const std::lock_guard lock{state_->streams_mutex};
  state_->remember(stream);
  return Stream{std::move(stream)};
}

Stream Runtime::borrow_stream(StreamHandle handle, std::string_view name) {
  if (handle == StreamHandle::per_thread) return bare_stream(handle);
  static const Call call{"borrow_stream", CallKind::api};
  const CallScope scope{call};
  state_->checked();
  const std::lock_guard lock{state_->streams_mutex};
  std::shared_ptr<StreamState> stream = state_->streams[handle].lock();
  if (stream == nullptr) {
    stream = std::make_shared<StreamState>(state_->allocator, handle, StreamState::Tenure::borrowed, name);
    state_->remember(stream);
  }
  return Stream{std::move(stream)};
}

Stream Runtime::bare_stream(StreamHandle handle) {
  static const Call call{"bare_stream", CallKind::api};
  const CallScope scope{call};
  state_->checked();
  return Stream{std::make_shared<StreamState>(state_->allocator, handle, StreamState::Tenure::bare, "bare")};
}

Allocation Runtime::allocate(std::size_t bytes, const Stream& stream, const AllocationOptions& options) {
  return {stream.state_->allocator, timed_allocate(*state_->allocator, bytes, *stream.state_, options), bytes};
}

void Allocation::reset() noexcept {
  if (data_ != nullptr) timed_free(*allocator_, std::exchange(data_, nullptr));
  size_ = 0;
  allocator_.reset();
}

void* Runtime::allocate_raw(std::size_t bytes, const Stream& stream, const AllocationOptions& options) {
  return timed_allocate(*state_->allocator, bytes, *stream.state_, options);
}

bool Runtime::free_raw(void* block) noexcept { return timed_free(*state_->allocator, block); }

void Runtime::use_on(const void* block, const Stream& stream) {
  static const Call call{"use_on", CallKind::api};
  const CallScope scope{call};
  state_->allocator->use_on(block, stream.state_->lane_in(*state_->allocator));
}

GraphMemory Runtime::make_graph_memory() {
  static const Call call{"make_graph_memory", CallKind::api};
  const CallScope scope{call};
  state_->checked();
  return GraphMemory{std::make_shared<detail::GraphState>(state_->allocator)};
}

std::size_t Runtime::trim() {
  static const Call call{"trim", CallKind::api};
  const CallScope scope{call};
  std::size_t bytes = 0;
  for (detail::Pool& pool : state_->checked().pools()) bytes += pool.trim();
  return bytes;
}

PoolStats Runtime::stats(MemoryKind kind) const {
  static const Call call{"stats", CallKind::api};
  const CallScope scope{call};
  return state_->checked().pool(kind).stats();
}

void Runtime::reset_peaks() {
  static const Call call{"reset_peaks", CallKind::api};
  const CallScope scope{call};
  for (detail::Pool& pool : state_->checked().pools()) pool.reset_peaks();
}

void Runtime::validate() const {
  static const Call call{"validate", CallKind::api};
  const CallScope scope{call};
  for (const detail::Pool& pool : state_->checked().pools()) pool.validate();
}

}  // namespace tidemark

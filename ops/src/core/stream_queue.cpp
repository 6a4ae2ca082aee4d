#include "core/stream_queue.hpp"

#include <algorithm>

#include "core/context.hpp"
#include "core/modules.hpp"

namespace tidemark::ops {
namespace {

const Label scratch_label{"op scratch"};

}  // namespace

StreamQueue& StreamQueue::of(const Stream& stream) {
  const auto make = [](const Stream& on) -> std::unique_ptr<Extension> { return std::make_unique<StreamQueue>(on); };
  return static_cast<StreamQueue&>(tidemark::detail::stream_extension(stream, make));
}

StreamQueue::StreamQueue(const Stream& stream)
    : context_{Context::of(stream)},
      device_{RuntimeRef{stream}.device()},
      handle_{stream.handle()},
      provider_{load_provider(*this)} {}

StreamQueue::Lock::Lock(StreamQueue& queue, const OpName& op, const On& stream, bool is_captured)
    : queue_{queue}, lock_{queue.mutex_} {
  queue.op_ = &op;
  queue.stream_ = &stream;
  queue.is_captured_ = is_captured;
  queue.context_->refresh(queue.settings_, queue.settings_version_);
  queue.provider_->enter(is_captured);
}

StreamQueue::Lock::~Lock() {
  queue_.provider_->leave();
  queue_.opened_.clear();
  queue_.shared_scratch_ = {};
  queue_.measurement_ = nullptr;
}

bool StreamQueue::should_time(const OpName& op) {
  if (settings_.device_timing != DeviceTiming::sampled) return settings_.device_timing == DeviceTiming::every_call;
  Sampling& sampling = sampling_[op.index];
  if (--sampling.left != 0) return false;
  sampling.left = sampling.next_gap;
  sampling.next_gap = std::min(2 * sampling.next_gap, sampling_period);
  return true;
}

std::pair<AnyBuffer, void*> StreamQueue::open_new(ElementType type, std::size_t size, Label label) {
  const BufferOptions options{.label = label, .in_workspace = !is_captured_, .where = stream_->where};
  auto [buffer, access] = tidemark::detail::open_new_buffer(stream_->stream, is_captured_, type, size, options);
  return {buffer, opened_.emplace_back(std::move(access)).data()};
}

void* StreamQueue::scratch(std::size_t bytes) {
  if (bytes == 0) return nullptr;
  return open_new(ElementType::u8, bytes, scratch_label).second;
}

void* StreamQueue::shared_scratch(std::size_t bytes) {
  if (bytes > shared_scratch_.size()) shared_scratch_ = {static_cast<std::byte*>(scratch(bytes)), bytes};
  return shared_scratch_.data();
}

Access<std::byte> StreamQueue::keep(std::size_t bytes, Label label) {
  const BufferOptions options{.label = label, .in_workspace = false, .where = stream_->where};
  return tidemark::detail::open_new_buffer(stream_->stream, is_captured_, ElementType::u8, bytes, options).access;
}

std::size_t StreamQueue::room() {
  const PoolStats pool = tidemark::detail::pool_stats(stream_->stream);
  std::size_t growth = device_.free_bytes();
  if (pool.limit != 0) growth = std::min(growth, pool.limit - std::min(pool.limit, pool.resident()));
  // Cached memory that lies in pieces may be no use, and growth comes in whole pages.
  return std::max(pool.largest_hole, growth - growth % device_.info().page_size);
}

void StreamQueue::restart_timing() {
  if (measurement_ != nullptr) measurement_->restart();
}

void StreamQueue::count_lookup(std::string_view cache, bool hit) { context_->count_lookup(cache, hit); }

void StreamQueue::count_copy(std::size_t bytes) { context_->count_copy(*op_, bytes); }

}  // namespace tidemark::ops

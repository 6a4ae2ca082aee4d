// A buffer's lifetime: creation, queries, expiry and destruction.

#include "buffers/buffer_state.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/open_captures.hpp"
#include "tidemark/units.hpp"

#include "buffers/capture.hpp"
#include "buffers/migration_lock.hpp"

namespace tidemark::detail {
namespace {

std::atomic<std::uint64_t> last_id{0};

}  // namespace

std::shared_ptr<BufferState> BufferState::create(std::shared_ptr<Core> core, ElementType type, std::size_t size,
                                                 const BufferOptions& options) {
  if (size > largest_limit / element_size(type)) {
    throw InvalidInput{fmt::format("a buffer of {} elements of {} is larger than the most there can be, {}",
                                   format_count(size), to_string(type), format_size(largest_limit))};
  }
  if (options.host_memory == MemoryKind::device) {
    throw InvalidInput{"host_memory: it must be pinned, write_combined, pageable or managed"};
  }

  std::shared_ptr<BufferState> buffer{new BufferState{std::move(core), type, size, options},
                                      [](const BufferState* state) {
                                        if (state->birth_.is_current()) delete state;
                                      }};
  // A workspace's host memory is always pinned.
  ArenaSource* arena_source =
      options.in_workspace && options.host_memory == MemoryKind::pinned ? current_arena_source : nullptr;
  if (arena_source != nullptr && &arena_source->core() == buffer->core_.get()) {
    buffer->arena_source_ = arena_source;
    buffer->workspace_ = arena_source->name();
    if (arena_source->host_only()) buffer->only_side_ = Side::host;
  }
  {
    // From here on, a snapshot on another thread may see the buffer.
    const Lock held{buffer->mutex_};
    buffer->add_to_registry();
  }
  if (buffer->arena_source_ != nullptr) arena_source->adopt(buffer);
  return buffer;
}

BufferState::BufferState(std::shared_ptr<Core> core, ElementType type, std::size_t size, const BufferOptions& options)
    : id_{++last_id},
      label_{options.label},
      where_{options.where},
      type_{type},
      size_{size},
      bytes_{size * element_size(type)},
      host_memory_{options.host_memory},
      core_{std::move(core)},
      coherence_{options.zeroed ? Coherence::State::zeros : Coherence::State::unwritten},
      made_in_capture_{open_captures::any() || timelines().capturing()} {
  if (host_memory_ == MemoryKind::managed) only_side_ = Side::device;
  core_->residency.counters().count_status(std::nullopt, status_);
}

BufferState::~BufferState() {
  if (!expired_) remove_from_registry();
  release(Side::host);
  release(Side::device);
  if (!expired_) core_->residency.counters().count_status(status_, std::nullopt);
}

std::string BufferState::name() const {
  return label_.text().empty() ? fmt::format("buffer {}", id_) : "buffer " + quote(label_.text());
}

BufferState::Lock BufferState::lock() {
  if (!birth_.is_current()) [[unlikely]] {
    throw SystemError{name() + " belongs to the process that this one was forked from"};
  }
  return Lock{mutex_};
}

BufferState::Lock BufferState::lock_usable() {
  Lock held = lock();
  if (expired_) [[unlikely]] {
    throw InvalidInput{fmt::format("{} {}", name(), *expired_)};
  }
  return held;
}

std::shared_ptr<Core> BufferState::core() {
  const Lock held = lock();
  return core_;
}

bool BufferState::is_reusable_on(const StreamState& stream) {
  const Lock held = lock();
  if (constant_ || expired_ || is_on_other_runtime(&stream)) return false;
  // A graph that worked in place on an older buffer would find its own result there at the next launch.
  if (is_capturing(stream)) {
    return allocated_by_ != CaptureId::none && allocated_by_ == timelines().device().capture_of(stream.handle);
  }
  return graphs_.empty() && (arena_source_ == nullptr || arena_source_ == current_arena_source);
}

Timelines& BufferState::timelines() const { return core_->allocator.timelines(); }

MemoryKind BufferState::kind_of(Side side) const {
  return side == Side::device && !only_side_ ? MemoryKind::device : host_memory_;
}

bool BufferState::is_on_other_runtime(const StreamState* stream) const {
  return stream != nullptr && stream->core != core_;
}

void BufferState::publish_status() {
  const bool on_device = coherence_.current(Side::device);
  const bool on_host = coherence_.current(Side::host) || (on_device && only_side_);
  spilled_ = spilled_ && !on_device;

  BufferStatus status = BufferStatus::unallocated;
  if (on_device) status = on_host ? BufferStatus::both : BufferStatus::device;
  if (on_host && !on_device) status = spilled_ ? BufferStatus::spilled : BufferStatus::host;
  if (constant_) status = BufferStatus::constant;
  if (status != status_) core_->residency.counters().count_status(std::exchange(status_, status), status);
  if (events::wanted()) [[unlikely]] {
    report_change();
  }
}

BufferInfo BufferState::info() {
  const Lock held = lock();
  const auto describe = [&](Side asked) {
    const Side side = only_side_.value_or(asked);
    return BufferInfo::Side{mirror(side).data, coherence_.current(side), mirror(side).last_read,
                            mirror(side).last_write};
  };
  BufferInfo info{.id = id_,
                  .label = label_,
                  .type = type_,
                  .size = size_,
                  .device_name = core_->allocator.device().info().name,
                  .status = status_,
                  .workspace = workspace_,
                  .host = describe(Side::host),
                  .device = describe(Side::device),
                  .threads = {threads_.begin(), std::ranges::find(threads_, 0)},
                  .last_writer = std::string{last_writer_.value_or(Label{}).text()}};
  for (const Side side : {Side::host, Side::device}) {
    for (const SyncPoint reader : mirror(side).readers) {
      if (coherence_.current(side) && !timelines().passed(reader))
        info.readers.emplace_back(timelines()[reader.timeline].name().text());
    }
  }
  return info;
}

bool BufferState::has_open_access() {
  const Lock held = migration_locked_ ? Lock{} : lock();
  return accesses_.any_access();
}

void BufferState::expire(std::string why) {
  const MigrationLock migration{*this};
  if (expired_) return;
  remove_from_registry();
  for (Mirror& side : mirrors_) side.data = nullptr;
  coherence_ = Coherence{Coherence::State::unwritten};
  core_->residency.counters().count_status(std::exchange(status_, BufferStatus::unallocated), std::nullopt);
  arena_source_ = nullptr;
  expired_ = std::move(why);
}

std::vector<SyncPoint> BufferState::unfinished(Side side) {
  const MigrationLock migration{*this};
  return mirror(side).unfinished(timelines());
}

}  // namespace tidemark::detail

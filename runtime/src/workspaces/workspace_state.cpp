#include "workspaces/workspace_state.hpp"

#include <mutex>
#include <utility>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/events.hpp"
#include "tidemark/units.hpp"

#include "workspaces/report.hpp"

namespace tidemark::detail {

std::shared_ptr<WorkspaceState> WorkspaceState::create(std::shared_ptr<Core> core, std::string_view name,
                                                       const WorkspacePolicy& policy, std::source_location where) {
  return {new WorkspaceState{std::move(core), name, policy, where}, [](const WorkspaceState* state) {
            if (!state->core_->allocator.forked()) delete state;
          }};
}

WorkspaceState::WorkspaceState(std::shared_ptr<Core> core, std::string_view name, const WorkspacePolicy& policy,
                               std::source_location where)
    : core_{std::move(core)},
      unique_name_{name},
      name_{name},
      host_only_{policy.mirroring == WorkspacePolicy::Mirroring::host_only},
      ring_{policy.reset == WorkspacePolicy::Reset::ring},
      host_{*core_, Side::host, name_, policy, where},
      device_{*core_, Side::device, name_, policy, where},
      source_{[this] {
        const DeviceInfo& device = core_->allocator.device().info();
        MemoryReport report{.device = device.name, .model = device.model, .uuid = device.uuid};
        if (!is_destroyed()) add_figures(report, stats());
        return report;
      }} {}

WorkspaceState::~WorkspaceState() {
  if (!is_destroyed()) events::flush();  // for its last figures
  const std::scoped_lock lock{core_->residency.mutex()};
  release();
}

void WorkspaceState::reserve() {
  const std::scoped_lock lock{core_->residency.mutex()};
  // No stream is known yet. Memory allocated on this timeline has no pending work.
  for (const Side side : {Side::device, Side::host}) arena(side).reserve(core_->allocator.timelines().context());
}

void WorkspaceState::destroy() {
  events::flush();
  const std::scoped_lock lock{core_->residency.mutex()};
  if (open_scopes_ != 0) {
    throw InvalidInput{fmt::format("the workspace {} cannot be destroyed while a scope is open", quote(name_.text()))};
  }
  release();
}

void WorkspaceState::release() {
  destroyed_.store(true);
  host_.release();
  device_.release();
  expire_adopted(ExpiryReason::destroyed);
}

void WorkspaceState::adopt(std::shared_ptr<BufferState> buffer) {
  // A ring never empties the list, so it is swept before it would grow.
  if (adopted_.size() == adopted_.capacity()) {
    std::erase_if(adopted_, [](const auto& entry) { return entry.expired(); });
    adopted_.reserve(2 * adopted_.size());
  }
  adopted_.emplace_back(buffer);
}

void WorkspaceState::expire_adopted(ExpiryReason reason) {
  for (const auto& entry : adopted_) {
    if (const auto buffer = entry.lock()) buffer->expire(why_stale(name_, generation(), reason));
  }
  adopted_.clear();
}

ArenaSource::Region WorkspaceState::allocate_for(BufferState& buffer, Side side, std::size_t bytes,
                                                 const StreamTimeline& timeline, const StreamTimeline* user) {
  if (bytes == 0) return {};
  return arena(side).allocate_for(std::make_shared<BufferUser>(buffer.shared_from_this(), name_, generation()), bytes,
                                  timeline, user);
}

[[gnu::noinline]] void* WorkspaceState::allocate_locked(Arena& from, const std::shared_ptr<RawUser>& scope,
                                                        std::size_t bytes, std::size_t alignment) {
  std::unique_lock lock{core_->residency.mutex()};
  return from.allocate(scope, bytes, alignment, lock);
}

void WorkspaceState::open(const std::shared_ptr<RawUser>& scope) {
  const std::scoped_lock lock{core_->residency.mutex()};
  if (is_destroyed()) throw InvalidInput{fmt::format("the workspace {} has been destroyed", quote(name_.text()))};
  if (open_scopes_ != 0 && thread_ != std::this_thread::get_id()) {
    throw InvalidInput{
        fmt::format("another thread is in the workspace {}: give each thread one of its own", quote(name_.text()))};
  }
  // The device comes first, as only it can throw.
  device_.open_window(scope);
  host_.open_window(scope);
  thread_ = std::this_thread::get_id();
  ++open_scopes_;
}

void WorkspaceState::close(RawUser& scope, bool ends_cycle) noexcept {
  if (core_->allocator.forked()) return;
  const std::scoped_lock lock{core_->residency.mutex()};
  host_.close_window();
  device_.close_window();
  if (ring_) scope.seal();

  cycle_is_ending_ = cycle_is_ending_ || ends_cycle;
  if (--open_scopes_ != 0 || !std::exchange(cycle_is_ending_, false)) return;
  host_.end_cycle();
  device_.end_cycle();
  if (!ring_) expire_adopted(ExpiryReason::scope_closed);
  cycles_.add(1);
}

WorkspaceStats WorkspaceState::stats() const {
  return {.name = unique_name_, .cycles = cycles_.get(), .host = host_.stats(), .device = device_.stats()};
}

}  // namespace tidemark::detail

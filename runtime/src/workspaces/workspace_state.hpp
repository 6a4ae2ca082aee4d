#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "tidemark/memory_stats.hpp"
#include "tidemark/relaxed_counter.hpp"
#include "tidemark/workspace_stats.hpp"

#include "buffers/arena_source.hpp"
#include "workspaces/arena.hpp"

namespace tidemark::detail {

/// The state that the copies of a Workspace and its scopes share: an arena for each side. The residency lock guards it,
/// and each member function takes that lock itself.
class WorkspaceState final : public ArenaSource {
 public:
  /// Creates a workspace that has no memory yet. A forked child leaks its copy.
  static std::shared_ptr<WorkspaceState> create(std::shared_ptr<Core> core, std::string_view name,
                                                const WorkspacePolicy& policy, std::source_location where);
  ~WorkspaceState() override;

  const Core& core() const override { return *core_; }
  Label name() const override { return name_; }
  /// The name as the caller gave it. `name` may differ, as many numbered workspaces can share one label.
  const std::string& unique_name() const { return unique_name_; }
  bool host_only() const override { return host_only_; }
  void adopt(std::shared_ptr<BufferState> buffer) override;
  Region allocate_for(BufferState& buffer, Side side, std::size_t bytes, const StreamTimeline& timeline,
                      const StreamTimeline* user) override;

  /// Allocates the arenas at their present sizes.
  void reserve();
  /// Throws InvalidInput if a scope is open.
  void destroy();
  bool is_destroyed() const { return destroyed_.load(); }
  /// It takes no lock.
  WorkspaceStats stats() const;

  /// If it throws, the scope is not open.
  void open(const std::shared_ptr<RawUser>& scope);
  void close(RawUser& scope, bool ends_cycle) noexcept;
  /// `bytes` is not 0, and the alignment is valid.
  void* allocate(const std::shared_ptr<RawUser>& scope, Side side, std::size_t bytes, std::size_t alignment) {
    Arena& from = arena(side);
    void* data = from.take(*scope, bytes, alignment, adopted_.empty());
    return data != nullptr ? data : allocate_locked(from, scope, bytes, alignment);
  }

 private:
  WorkspaceState(std::shared_ptr<Core> core, std::string_view name, const WorkspacePolicy& policy,
                 std::source_location where);

  Arena& arena(Side side) { return side == Side::host || host_only_ ? host_ : device_; }
  void* allocate_locked(Arena& from, const std::shared_ptr<RawUser>& scope, std::size_t bytes, std::size_t alignment);
  std::uint64_t generation() const { return cycles_.get() + 1; }
  void expire_adopted(ExpiryReason reason);
  void release();

  const std::shared_ptr<Core> core_;
  const std::string unique_name_;
  const Label name_;
  const bool host_only_;
  const bool ring_;
  Arena host_;
  Arena device_;
  /// Every buffer created in the workspace; the arenas know only those that have memory. Only the thread in the
  /// workspace uses this list, so it needs no lock.
  std::vector<std::weak_ptr<BufferState>> adopted_;

  std::thread::id thread_;  // the thread that has the open scopes
  unsigned open_scopes_ = 0;
  bool cycle_is_ending_ = false;
  RelaxedCounter<std::uint64_t> cycles_{};
  std::atomic<bool> destroyed_{false};

  const MemorySource source_;  // last, as it reads the rest
};

}  // namespace tidemark::detail

// Making workspaces, and finding them by name.

#include <map>
#include <mutex>
#include <string>
#include <utility>

#include <fmt/format.h>

#include "tidemark/per_process.hpp"
#include "tidemark/workspace.hpp"

#include "api/internals.hpp"
#include "workspaces/calls.hpp"
#include "workspaces/workspace_state.hpp"

namespace tidemark {
namespace {

using detail::Core;
using detail::WorkspaceState;

/// The workspaces of every runtime. It owns none, and one that has been destroyed counts as absent.
class WorkspaceRegistry {
 public:
  void add(const std::shared_ptr<WorkspaceState>& workspace) {
    const std::string& name = workspace->unique_name();
    const std::scoped_lock lock{mutex_};
    std::erase_if(entries_, [](const auto& entry) { return alive(entry.second) == nullptr; });
    if (!entries_.try_emplace({&workspace->core(), name}, workspace).second) {
      throw InvalidInput{fmt::format("name: this runtime already has a workspace {}", quote(name))};
    }
  }

  std::shared_ptr<WorkspaceState> find(const Core* core, std::string_view name) {
    const std::scoped_lock lock{mutex_};
    const auto entry = entries_.find({core, std::string{name}});
    return entry != entries_.end() ? alive(entry->second) : nullptr;
  }

  std::vector<WorkspaceStats> list(const Core* core) {
    const std::scoped_lock lock{mutex_};
    std::vector<WorkspaceStats> all;
    for (const auto& [key, entry] : entries_) {
      if (key.first != core) continue;
      if (const auto workspace = alive(entry)) all.push_back(workspace->stats());
    }
    return all;
  }

 private:
  static std::shared_ptr<WorkspaceState> alive(const std::weak_ptr<WorkspaceState>& entry) {
    const std::shared_ptr<WorkspaceState> workspace = entry.lock();
    return workspace != nullptr && !workspace->is_destroyed() ? workspace : nullptr;
  }

  std::mutex mutex_;
  std::map<std::pair<const Core*, std::string>, std::weak_ptr<WorkspaceState>> entries_;
};

WorkspaceRegistry& registry() { return detail::per_process<WorkspaceRegistry>(); }

const Core* core_of(const RuntimeRef& runtime) { return detail::Internals::core(runtime).get(); }

}  // namespace

Workspace::Workspace(const RuntimeRef& runtime, std::string_view name, const WorkspacePolicy& policy,
                     std::source_location where) {
  const CallScope scope{calls::make_workspace};
  if (name.empty() || name.size() > Label::max_bytes) {
    throw InvalidInput{fmt::format("name: a workspace's has 1 to {} bytes, not {}", Label::max_bytes, name.size())};
  }
  detail::check_policy(policy);
  state_ = WorkspaceState::create(detail::Internals::core(runtime), name, policy, where);
  registry().add(state_);
  if (policy.initial_size != 0) state_->reserve();
}

std::string_view Workspace::name() const noexcept { return state_->unique_name(); }

WorkspaceStats Workspace::stats() const {
  const CallScope scope{calls::workspace_stats};
  return state_->stats();
}

std::optional<Workspace> find_workspace(const RuntimeRef& runtime, std::string_view name) {
  const CallScope scope{calls::find_workspace};
  std::shared_ptr<WorkspaceState> state = registry().find(core_of(runtime), name);
  if (state == nullptr) return std::nullopt;
  return Workspace{std::move(state)};
}

std::vector<WorkspaceStats> list_workspaces(const RuntimeRef& runtime) {
  const CallScope scope{calls::workspace_stats};
  return registry().list(core_of(runtime));
}

void destroy_workspace(const RuntimeRef& runtime, std::string_view name) {
  const CallScope scope{calls::destroy_workspace};
  const std::shared_ptr<WorkspaceState> state = registry().find(core_of(runtime), name);
  if (state == nullptr) throw InvalidInput{fmt::format("this runtime has no workspace {}", quote(name))};
  state->destroy();
}

}  // namespace tidemark

#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <source_location>
#include <string_view>
#include <utility>
#include <vector>

#include "tidemark/api.hpp"
#include "tidemark/runtime.hpp"
#include "tidemark/runtime_ref.hpp"
#include "tidemark/workspace_policy.hpp"
#include "tidemark/workspace_stats.hpp"

namespace tidemark {

namespace detail {
class ScopeFrame;
class WorkspaceState;
class ScopeState;
}  // namespace detail

/// While it lives, this thread's new buffers take their memory from its workspace, unless a later scope is open.
///
/// It belongs to the thread that opened it. Scopes may close in any order, and closing never waits for the device.
class TIDEMARK_API WorkspaceScope {
 public:
  static constexpr std::size_t default_alignment = 256;
  static constexpr std::size_t max_alignment = 4096;

  WorkspaceScope(const WorkspaceScope&) = delete;
  WorkspaceScope& operator=(const WorkspaceScope&) = delete;
  ~WorkspaceScope();

  /// Device bytes for work on the scope's stream, until the workspace rewinds or wraps over them. Null for 0 bytes.
  /// A host-only workspace gives what `allocate_host` does.
  ///
  /// Throws InvalidInput unless the alignment is a power of two up to max_alignment, and during a graph capture.
  [[nodiscard]] void* allocate(std::size_t bytes, std::size_t alignment = default_alignment) const;
  /// Pinned bytes that the host may use at once, so it waits for the work on any that it reuses. In a ring, queue the
  /// work on them before this scope closes: that is all that their next user will wait for.
  [[nodiscard]] void* allocate_host(std::size_t bytes, std::size_t alignment = default_alignment) const;

 private:
  friend class Workspace;
  explicit WorkspaceScope(std::unique_ptr<detail::ScopeState> state);

  std::unique_ptr<detail::ScopeState> state_;
};

/// A named arena for cyclic work, on the device and on the host. Nothing in it is freed singly.
///
/// Copies share it. When the last of them and the last scope have gone, its memory returns as its work finishes. One
/// thread at a time may have scopes in it, but any may use its buffers. Using a buffer after the workspace has taken
/// its memory back throws InvalidInput, naming both; an access that is open by then stays valid until it closes.
class TIDEMARK_API Workspace {
 public:
  /// Throws InvalidInput for a bad policy, or a name that is empty, too long for a Label or taken in this runtime.
  /// If it throws, nothing stays allocated.
  Workspace(const RuntimeRef& runtime, std::string_view name, const WorkspacePolicy& policy = {},
            std::source_location where = std::source_location::current());
  // Not movable, so that there is no empty state to check for.
  Workspace(const Workspace&) = default;
  Workspace& operator=(const Workspace&) = default;
  ~Workspace() = default;

  std::string_view name() const noexcept;
  WorkspaceStats stats() const;

  /// Opens a scope that ends the cycle when it closes, or when the last one open beside it in this workspace does.
  /// Throws InvalidInput while another thread is in the workspace, and during a capture of the stream.
  [[nodiscard]] WorkspaceScope enter(const Stream& stream) const;
  /// The same, but the cycle goes on: what is made in this scope lives until one from `enter` ends it.
  [[nodiscard]] WorkspaceScope borrow(const Stream& stream) const;

 private:
  friend TIDEMARK_API std::optional<Workspace> find_workspace(const RuntimeRef& runtime, std::string_view name);
  explicit Workspace(std::shared_ptr<detail::WorkspaceState> state) : state_{std::move(state)} {}

  std::shared_ptr<detail::WorkspaceState> state_;
};

/// While it lives, this thread's new buffers take ordinary memory, unless a later scope is open.
class TIDEMARK_API OutsideWorkspaces {
 public:
  [[nodiscard]] OutsideWorkspaces();
  OutsideWorkspaces(const OutsideWorkspaces&) = delete;
  OutsideWorkspaces& operator=(const OutsideWorkspaces&) = delete;
  ~OutsideWorkspaces();

 private:
  std::unique_ptr<detail::ScopeFrame> frame_;
};

/// A copy in ordinary memory, with the same label. It is made at `place`, so on a stream the host does not wait.
TIDEMARK_API AnyBuffer copy_out(const AnyBuffer& buffer, Place place,
                                std::source_location where = std::source_location::current());
/// The same, in the workspace that this thread was in before its present one. If there is none, in ordinary memory.
TIDEMARK_API AnyBuffer copy_to_parent(const AnyBuffer& buffer, Place place,
                                      std::source_location where = std::source_location::current());

template <Element T>
Buffer<T> copy_out(const Buffer<T>& buffer, Place place, std::source_location where = std::source_location::current()) {
  return copy_out(static_cast<const AnyBuffer&>(buffer), place, where).as<T>();
}
template <Element T>
Buffer<T> copy_to_parent(const Buffer<T>& buffer, Place place,
                         std::source_location where = std::source_location::current()) {
  return copy_to_parent(static_cast<const AnyBuffer&>(buffer), place, where).as<T>();
}

TIDEMARK_API std::optional<Workspace> find_workspace(const RuntimeRef& runtime, std::string_view name);
/// In the order of their names.
TIDEMARK_API std::vector<WorkspaceStats> list_workspaces(const RuntimeRef& runtime);
/// Gives back a workspace's memory and its name, though handles remain; entering it then throws. Throws InvalidInput
/// if there is no such workspace, or a scope is open in it.
TIDEMARK_API void destroy_workspace(const RuntimeRef& runtime, std::string_view name);

}  // namespace tidemark

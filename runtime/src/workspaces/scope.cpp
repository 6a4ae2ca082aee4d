// Entering and leaving workspaces.

#include <bit>
#include <utility>

#include <fmt/format.h>

#include "tidemark/copy.hpp"
#include "tidemark/workspace.hpp"

#include "api/internals.hpp"
#include "buffers/capture.hpp"
#include "workspaces/calls.hpp"
#include "workspaces/scope_frame.hpp"
#include "workspaces/workspace_state.hpp"

namespace tidemark {
namespace detail {

/// The state of one open WorkspaceScope: one thread's use of a workspace, on one stream.
class ScopeState {
 public:
  ScopeState(std::shared_ptr<WorkspaceState> workspace, const Stream& stream, bool ends_cycle)
      : workspace_{std::move(workspace)},
        stream_{stream},
        raw_{std::make_shared<RawUser>(Internals::state(stream))},
        frame_{workspace_.get()},
        ends_cycle_{ends_cycle} {
    Internals::state(stream).timeline_in(workspace_->core().allocator);
    check_usable();
    workspace_->open(raw_);
  }
  ScopeState(const ScopeState&) = delete;
  ScopeState& operator=(const ScopeState&) = delete;
  ~ScopeState() { workspace_->close(*raw_, ends_cycle_); }

  bool is_on_this_thread() const { return frame_.is_on_this_thread(); }

  void* allocate(Side side, std::size_t bytes, std::size_t alignment) {
    const CallScope scope{calls::workspace_allocate};
    check_usable();
    if (!std::has_single_bit(alignment) || alignment > WorkspaceScope::max_alignment) [[unlikely]] {
      refuse_alignment(alignment);
    }
    return bytes == 0 ? nullptr : workspace_->allocate(raw_, side, bytes, alignment);
  }

 private:
  void check_usable() const {
    workspace_->core().allocator.require_own_process();
    if (!is_on_this_thread()) [[unlikely]] {
      refuse("by another thread than the one that opened the scope");
    }
    if (is_capturing(Internals::state(stream_))) [[unlikely]] {
      refuse("during a capture, as the graph would go on using its bytes after the cycle: allocate from the runtime");
    }
  }

  // These two are not inlined, so that the fast path needs no stack space for their strings.
  [[noreturn, gnu::noinline]] void refuse(const char* why) const {
    throw InvalidInput{fmt::format("the workspace {} cannot be used {}", quote(workspace_->name().text()), why)};
  }
  [[noreturn, gnu::noinline]] static void refuse_alignment(std::size_t alignment) {
    throw InvalidInput{
        fmt::format("alignment: {} is not a power of two up to {}", alignment, WorkspaceScope::max_alignment)};
  }

  const std::shared_ptr<WorkspaceState> workspace_;
  const Stream stream_;  // keeps the timeline open
  const std::shared_ptr<RawUser> raw_;
  ScopeFrame frame_;
  const bool ends_cycle_;
};

}  // namespace detail

namespace {

using detail::ScopeFrame;
using detail::ScopeState;
using detail::Side;

/// A scope must close on its own thread: that thread's stack of scopes points to it, and no other thread can change the
/// stack.
template <class Scope>
void close_on_own_thread(std::unique_ptr<Scope> scope) noexcept {
  if (scope->is_on_this_thread()) return;
  diagnose("a workspace scope was destroyed by another thread than the one that opened it, so it stays open");
  [[maybe_unused]] const Scope* kept = scope.release();
}

AnyBuffer copy_into(detail::ArenaSource* arena_source, const AnyBuffer& buffer, Place place,
                    std::source_location where) {
  const CallScope scope{calls::copy_out};
  const ScopeFrame frame{arena_source};
  const AnyBuffer result = buffer.like({.label = detail::Internals::state(buffer)->label(), .where = where});
  copy(buffer, result, place);
  return result;
}

}  // namespace

WorkspaceScope Workspace::enter(const Stream& stream) const {
  const CallScope scope{calls::enter_workspace};
  return WorkspaceScope{std::make_unique<ScopeState>(state_, stream, true)};
}

WorkspaceScope Workspace::borrow(const Stream& stream) const {
  const CallScope scope{calls::enter_workspace};
  return WorkspaceScope{std::make_unique<ScopeState>(state_, stream, false)};
}

WorkspaceScope::WorkspaceScope(std::unique_ptr<ScopeState> state) : state_{std::move(state)} {}

WorkspaceScope::~WorkspaceScope() {
  const CallScope scope{calls::leave_workspace};
  close_on_own_thread(std::move(state_));
}

void* WorkspaceScope::allocate(std::size_t bytes, std::size_t alignment) const {
  return state_->allocate(Side::device, bytes, alignment);
}

void* WorkspaceScope::allocate_host(std::size_t bytes, std::size_t alignment) const {
  return state_->allocate(Side::host, bytes, alignment);
}

OutsideWorkspaces::OutsideWorkspaces() : frame_{std::make_unique<ScopeFrame>(nullptr)} {}

OutsideWorkspaces::~OutsideWorkspaces() { close_on_own_thread(std::move(frame_)); }

AnyBuffer copy_out(const AnyBuffer& buffer, Place place, std::source_location where) {
  return copy_into(nullptr, buffer, place, where);
}

AnyBuffer copy_to_parent(const AnyBuffer& buffer, Place place, std::source_location where) {
  return copy_into(ScopeFrame::parent(), buffer, place, where);
}

}  // namespace tidemark

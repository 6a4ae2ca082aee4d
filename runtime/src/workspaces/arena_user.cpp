#include "workspaces/arena_user.hpp"

#include <array>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

namespace tidemark::detail {

std::string why_stale(Label workspace, std::uint64_t generation, ExpiryReason reason) {
  constexpr std::array endings{"whose scope has closed", "whose ring has wrapped over it", "which has been destroyed"};
  return fmt::format("is stale: it belongs to generation {} of the workspace {}, {}", generation,
                     quote(workspace.text()), endings.at(static_cast<std::size_t>(reason)));
}

std::vector<SyncPoint> RawUser::uses(Side side) const {
  if (side == Side::host && sealed_) return {*sealed_};
  return {timelines_.following(first_).sync_point_past_capture()};
}

std::vector<SyncPoint> RawUser::hazards(Side side, std::vector<SyncPoint> uses) const {
  // The context timeline covers many bare streams, so its work is not ordered with itself.
  const TimelineId own =
      side == Side::device && timeline_.kind() == StreamTimeline::Kind::stream ? timeline_.id() : no_timeline;
  std::erase_if(uses, [&](SyncPoint use) { return use.timeline == own || timelines_.passed(use); });
  return uses;
}

void RawUser::seal() noexcept {
  sealed_ = timeline_.sync_point_past_capture();
  try {
    timeline_.fence();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the driver call has counted its error
    // Whoever wants the bytes records a later event.
  }
}

}  // namespace tidemark::detail

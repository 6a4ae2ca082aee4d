#include "workspaces/occupant.hpp"

#include <array>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

namespace tidemark::detail {

std::string why_stale(Label workspace, std::uint64_t generation, Ending ending) {
  constexpr std::array endings{"whose scope has closed", "whose ring has wrapped over it", "which has been destroyed"};
  return fmt::format("is stale: it belongs to generation {} of the workspace {}, {}", generation,
                     quote(workspace.text()), endings.at(static_cast<std::size_t>(ending)));
}

std::vector<Stamp> RawBytes::uses(Side side) const {
  if (side == Side::host && sealed_) return {*sealed_};
  return {lanes_.following(first_).stamp_past_capture()};
}

std::vector<Stamp> RawBytes::hazards(Side side, std::vector<Stamp> uses) const {
  // The lane of bare streams is many streams, so it is not in order with itself.
  const LaneId own = side == Side::device && lane_.kind() == Lane::Kind::stream ? lane_.id() : no_lane;
  std::erase_if(uses, [&](Stamp use) { return use.lane == own || lanes_.passed(use); });
  return uses;
}

void RawBytes::seal() noexcept {
  sealed_ = lane_.stamp_past_capture();
  try {
    lane_.fence();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the driver call has counted its error
    // Whoever wants the bytes records a later event.
  }
}

}  // namespace tidemark::detail

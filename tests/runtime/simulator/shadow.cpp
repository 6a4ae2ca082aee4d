#include "runtime/simulator/shadow.hpp"

namespace tidemark::test {
namespace {

bool conflict(Access one, Access other) { return one == Access::write || other == Access::write; }

}  // namespace

std::optional<Use> Shadow::add(Interval bytes, const Use& use) {
  std::optional<Use> race;
  uses_.update(bytes, [&](Uses& uses) {
    for (const Use& old : uses) {
      if (conflict(old.access, use.access) && !scheduler_.precedes(old.step_id, use.step_id.stream)) race = old;
    }
    std::erase_if(uses, [&](const Use& old) {
      const bool is_own_read = old.access == Access::read && old.step_id.stream == use.step_id.stream;
      return use.access == Access::write || is_own_read || scheduler_.is_known(old.step_id);
    });
    uses.push_back(use);
  });
  if (uses_.stretches() > 2 * stretches_after_sweep_) sweep();
  return race;
}

std::optional<Use> Shadow::race_with_host(Interval bytes, Access access) const {
  std::optional<Use> race;
  uses_.visit(bytes, [&](Interval, const Uses& uses) {
    for (const Use& old : uses) {
      if (conflict(old.access, access) && !scheduler_.is_known(old.step_id)) race = old;
    }
  });
  return race;
}

/// Drops the uses that can race with nothing any more.
void Shadow::sweep() {
  const auto is_known = [&](const Use& use) { return scheduler_.is_known(use.step_id); };
  uses_.update(Interval{}, [&](Uses& uses) { std::erase_if(uses, is_known); });
  stretches_after_sweep_ = uses_.stretches();
}

}  // namespace tidemark::test

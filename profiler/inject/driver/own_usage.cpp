#include "inject/driver/own_usage.hpp"

#include <algorithm>

namespace tidemark::inject {

std::optional<std::size_t> OwnUsage::in(std::span<const ListedProcess> processes, bool in_use) {
  const auto listings = [&](std::uint32_t id) { return std::ranges::count(processes, id, &ListedProcess::id); };
  if (in_use && listings(process_id_) == 1) {
    listed_as_ = process_id_;
  } else if (in_use && processes.size() == 1) {
    listed_as_ = processes.front().id;
  }
  if (!listed_as_) return std::nullopt;

  const auto count = listings(*listed_as_);
  if (count == 0 && !in_use) return 0;
  // A sandbox may give all its processes one id.
  if (count != 1) return std::nullopt;
  return std::ranges::find(processes, *listed_as_, &ListedProcess::id)->bytes;
}

}  // namespace tidemark::inject

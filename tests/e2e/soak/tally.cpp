#include "e2e/soak/tally.hpp"

#include <string>
#include <vector>

#include <fmt/format.h>

#include "e2e/soak/require.hpp"

namespace tidemark::soak {

void Tally::print(const Runtime& runtime, bool all_expected) const {
  struct Figure {
    const char* name;
    std::uint64_t value;
    bool is_size = false;
  };
  const PoolStats pool = runtime.stats();
  const BufferStats buffers = runtime.buffer_stats();
  const Tally& counted = *this;
  const std::vector<Figure> figures{
      {"steps", counted[Count::steps]},
      {"bytes verified", counted[Count::verified_bytes], true},
      {"streams made and destroyed", counted[Count::streams]},
      {"raw blocks", counted[Count::blocks]},
      {"  stitched", counted[Count::stitched_blocks]},
      {"  where another thread's had been", counted[Count::blocks_from_others]},
      {"pages remapped or stitched", pool.remapped_pages},
      {"peak reserved", pool.peak_reserved, true},
      {"OOMs survived", counted[Count::ooms]},
      {"buffers", counted[Count::buffers]},
      {"  spills", buffers.spills},
      {"  uploaded", buffers.uploaded_bytes, true},
      {"  downloaded", buffers.downloaded_bytes, true},
      {"workspace cycles", counted[Count::workspace_cycles]},
      {"ops", counted[Count::ops]},
      {"audits of the accounts", counted[Count::audits]},
      {"scrapes", counted[Count::scrapes]},
      {"recordings read back", counted[Count::recordings]},
      {"  with no event dropped or unmatched", counted[Count::whole_recordings]},
      {"viewers that finished", counted[Count::viewers_finished]},
      {"viewers killed", counted[Count::viewers_killed]},
      {"viewers stopped, then killed", counted[Count::viewers_stopped]},
  };
  for (const auto& [name, value, is_size] : figures) {
    fmt::print("{:<36}{:>12}\n", name, is_size ? format_size(value) : format_count(value));
  }
  for (const Figure& figure : figures) {
    require(figure.value != 0 || !all_expected, "{} is 0, so that was never tested", quote(figure.name));
  }
}

}  // namespace tidemark::soak

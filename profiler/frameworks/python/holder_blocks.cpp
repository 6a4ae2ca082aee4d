// The blocks that the Python package's search for holders looks for, and what it finds. holders.py has the same
// structs.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "tidemark/error.hpp"
#include "tidemark/events.hpp"
#include "tidemark/events/annotations.hpp"

namespace tidemark::frameworks {
namespace {

/// An owner with less is neither a leak to report nor the cause of an OOM.
constexpr std::uint64_t min_sought_bytes = std::uint64_t{1} << 20;

/// The largest blocks of the owners that are worth a search. No Python object holds a library's workspace.
std::vector<events::LiveBlock> sought_blocks(std::size_t max_count) {
  std::vector<events::LiveBlock> blocks = events::live_blocks();
  std::erase_if(blocks, [](const events::LiveBlock& block) { return block.category == Category::workspaces; });
  std::unordered_map<std::uint32_t, std::uint64_t> totals;
  for (const events::LiveBlock& block : blocks) totals[block.owner] += block.bytes;
  std::erase_if(blocks, [&](const events::LiveBlock& block) { return totals[block.owner] < min_sought_bytes; });
  if (blocks.size() > max_count) {
    const auto end = blocks.begin() + static_cast<std::ptrdiff_t>(max_count);
    std::ranges::nth_element(blocks, end, std::greater{}, &events::LiveBlock::bytes);
    blocks.erase(end, blocks.end());
  }
  return blocks;
}

}  // namespace

extern "C" {

struct SoughtBlock {
  std::uint64_t address;
  std::uint64_t bytes;
  std::uint32_t owner;
  std::uint32_t is_model_state;  ///< whether it is a parameter, or part of an optimizer's state
};

struct FoundHolder {
  const char* name;
  const char* description;
  const char* chain;
  const std::uint64_t* addresses;
  std::size_t address_count;
};

/// Returns how many it has written.
TIDEMARK_API std::size_t tidemark_holders_sought(SoughtBlock* blocks, std::size_t capacity) noexcept {
  std::size_t count = 0;
  try {
    for (const events::LiveBlock& block : sought_blocks(capacity)) {
      const bool is_model_state = block.category == Category::parameters || block.category == Category::optimizer;
      blocks[count++] = {block.address, block.bytes, block.owner, is_model_state ? 1U : 0U};
    }
  } catch (const std::exception& error) {
    diagnose(std::string{"the live blocks could not be listed: "} + error.what());
  }
  return count;
}

/// Returns once they are in the recording, as the program may be about to die.
TIDEMARK_API void tidemark_holders_report(recording::HoldersFound::Occasion occasion, const FoundHolder* found,
                                          std::size_t count) noexcept {
  try {
    std::vector<events::HeldBlocks> holders;
    for (const FoundHolder& holder : std::span{found, count}) {
      holders.push_back(
          {holder.name, holder.description, holder.chain, {holder.addresses, holder.addresses + holder.address_count}});
    }
    events::report_holders(occasion, std::move(holders));
    events::flush();
  } catch (const std::exception& error) {
    diagnose(std::string{"the holders were not recorded: "} + error.what());
  }
}

}  // extern "C"

}  // namespace tidemark::frameworks

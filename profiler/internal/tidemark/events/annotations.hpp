#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tidemark/api.hpp"
#include "tidemark/category.hpp"
#include "tidemark/label.hpp"
#include "tidemark/recording/event.hpp"

// What a framework or an interpreter adds to the allocators' events. A block is named by its address, whichever heap it
// is in, and an address at which no live block starts is ignored. With nobody recording or watching, these do nothing.
namespace tidemark::events {

/// How often `step_ended` has been called, whether or not anybody was watching.
TIDEMARK_API std::uint64_t steps_ended() noexcept;

// These three only queue an event.

/// One repetition of the program's main loop, such as an optimizer's step, is over.
TIDEMARK_API void step_ended() noexcept;
/// The program's own work is over, and whatever is freed from now on is freed because it is exiting.
TIDEMARK_API void exit_began() noexcept;
/// Says what a live block has turned out to be. Later blocks of its size from its origin are taken to be the same, so a
/// loop need not classify its gradients in every step. With no `module`, the block keeps the one that it has.
TIDEMARK_API void classify(const void* address, Category category, Label module) noexcept;

// These three wait for the recorder's thread, under the same rule about locks as `flush`.

/// Ends every recording and viewer's stream in good order, as the exit does. It is for a process that will skip that.
TIDEMARK_API void finish() noexcept;

struct LiveBlock {
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  std::uint32_t owner = 0;   ///< the same for blocks with the same label, file and line
  std::uint32_t origin = 0;  ///< the same for blocks that also have the same whole stack and module
  Category category{};
};

/// In no order. Blocks of a heap that is only sampled have no real addresses, and are left out.
TIDEMARK_API std::vector<LiveBlock> live_blocks();

/// An object of the program's that keeps blocks alive. The texts are as in recording::Holder.
struct HeldBlocks {
  std::string name;
  std::string description;
  std::string chain;
  std::vector<std::uint64_t> addresses;
};

/// Records the result of a search, in place of the last one on the same kind of occasion.
TIDEMARK_API void report_holders(recording::HoldersFound::Occasion occasion, std::vector<HeldBlocks> holders);

}  // namespace tidemark::events

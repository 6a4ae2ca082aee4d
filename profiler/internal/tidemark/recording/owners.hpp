#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "tidemark/recording/heap_model.hpp"
#include "tidemark/recording/site.hpp"

// Live memory, summed by the site that allocated it. Part of tidemark::reading.
// Texts are still the program's own: pass them through `printable` before showing them.
namespace tidemark::recording {

struct Owner {
  Site site;
  OriginId origin{};  ///< of the most bytes, for its stack
  std::int64_t bytes = 0;
  std::int64_t blocks = 0;
};

/// The live blocks of one origin.
struct Holding {
  OriginId origin{};
  std::uint64_t bytes = 0;
  std::uint64_t blocks = 0;
};

/// In order of origin. There may be millions of blocks, so this touches no text.
std::vector<Holding> holdings_in(const HeapModel& model, std::span<const HeapId> heaps);

/// Live requested bytes by site, the most first. With no heap, of all of them.
std::vector<Owner> owners(const HeapModel& model, std::optional<HeapId> heap);
/// The same for several heaps together.
std::vector<Owner> owners_in(const HeapModel& model, std::span<const HeapId> heaps);
/// What `after` has more or less than `before`, the most growth first. They may come from different recordings.
/// Origins are those of `after`, and 0 for a site that it lacks.
std::vector<Owner> growth(const std::vector<Owner>& before, const std::vector<Owner>& after);

}  // namespace tidemark::recording

#include "tidemark/events/provenance.hpp"

#include <array>
#include <atomic>
#include <utility>

#include "tidemark/limit_notice.hpp"

#include "base/hash.hpp"
#include "base/locks.hpp"

namespace tidemark {

constinit std::atomic<events::ProvenanceProvider> detail::provenance_provider = nullptr;

namespace events {
namespace {

/// The last part of the table is kept for attributions with no module, so that a new line can still be named.
constexpr std::size_t max_with_module = max_provenances - (max_provenances / 4);

// An attribution and its slot are written once, under table_mutex, and read with no lock. The slots use open
// addressing.
constinit std::array<Attribution, max_provenances + 1> attributions{};
constinit std::array<std::atomic<Provenance>, 2 * max_provenances> provenance_slots{};
constinit std::uint32_t provenance_count = 0;  // guarded by table_mutex
constinit LimitNotice provenances_full;

/// The slot that holds the attribution, or else the empty one where it belongs, and what was in it.
std::pair<std::atomic<Provenance>*, Provenance> find_provenance(const Attribution& wanted) {
  const std::size_t hash = hash_of(wanted.frames, static_cast<std::uint32_t>(wanted.category), wanted.module,
                                   wanted.pool, wanted.native_stack);
  for (std::size_t i = hash;; ++i) {
    std::atomic<Provenance>& slot = provenance_slots[i % provenance_slots.size()];
    const Provenance found = slot.load(std::memory_order_acquire);
    if (found == Provenance{} || attribution_of(found) == wanted) return {&slot, found};
  }
}

/// 0 if there is no room.
[[gnu::noinline]] Provenance add_provenance(const Attribution& attribution) {
  const std::scoped_lock lock{table_mutex};
  const auto [slot, added_meanwhile] = find_provenance(attribution);
  const std::size_t limit = attribution.module == Label{} ? max_provenances : max_with_module;
  if (added_meanwhile != Provenance{} || provenance_count >= limit) return added_meanwhile;
  const std::uint32_t added = provenance_count + 1;
  attributions[added] = attribution;
  provenance_count = added;
  slot->store(Provenance{added}, std::memory_order_release);
  return Provenance{added};
}

}  // namespace

const Attribution& attribution_of(Provenance provenance) noexcept {
  return attributions[static_cast<std::size_t>(provenance)];
}

// NOLINTNEXTLINE(bugprone-exception-escape): only if there is no host memory for the diagnostic
Provenance intern(const Attribution& attribution) noexcept {
  if (attribution == Attribution{}) return {};
  if (const Provenance known = find_provenance(attribution).second; known != Provenance{}) return known;
  if (const Provenance added = add_provenance(attribution); added != Provenance{}) return added;
  provenances_full.send(max_with_module, "distinct stacks and modules", "new allocations lose their module or line");
  return add_provenance({attribution.frames, attribution.category});
}

void set_provenance_provider(ProvenanceProvider provider) noexcept {
  detail::provenance_provider.store(provider, std::memory_order_release);
}

}  // namespace events
}  // namespace tidemark

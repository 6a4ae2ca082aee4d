#include "tidemark/label.hpp"

#include <array>
#include <atomic>

#include "base/locks.hpp"
#include "base/text.hpp"

namespace tidemark {
namespace {

using Slot = std::atomic<const std::string*>;

// Open addressing, about half full at most. A slot is written once, under table_mutex, and read with no lock.
constinit std::array<Slot, 2 * Label::max_count> slots{};
constinit std::size_t count = 0;

/// The slot that holds `text`, or else the empty one where it belongs, and what was in it.
std::pair<Slot*, const std::string*> find(std::string_view text) {
  for (std::size_t i = std::hash<std::string_view>{}(text);; ++i) {
    Slot& slot = slots[i % slots.size()];
    const std::string* held = slot.load(std::memory_order_acquire);
    if (held == nullptr || *held == text) return {&slot, held};
  }
}

const std::string* intern(std::string_view text) {
  if (const std::string* known = find(text).second) return known;

  const std::scoped_lock lock{table_mutex};
  if (count >= Label::max_count && find(text).second == nullptr) text = "(too many labels)";
  auto [slot, held] = find(text);
  if (held == nullptr) {
    held = new std::string{text};
    slot->store(held, std::memory_order_release);
    ++count;
  }
  return held;
}

}  // namespace

Label::Label(std::string_view text) : text_{text.empty() ? nullptr : intern(cut(text, max_bytes))} {}

}  // namespace tidemark

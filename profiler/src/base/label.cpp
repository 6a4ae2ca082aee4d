#include "tidemark/label.hpp"

#include <array>
#include <atomic>

#include "tidemark/limit_notice.hpp"
#include "tidemark/name_family.hpp"

#include "base/locks.hpp"
#include "base/text.hpp"

namespace tidemark {
namespace {

constexpr std::size_t max_labels_in_family = 4096;
constexpr std::string_view overflow_label = "(too many labels)";

struct LabelEntry {
  const std::string text;
  std::size_t members = 0;  ///< if it names a family; guarded by table_mutex
};

using Slot = std::atomic<LabelEntry*>;

// Open addressing, about half full at most. A slot is written once, under table_mutex, and read with no lock.
constinit std::array<Slot, 2 * Label::max_count> slots{};
constinit std::size_t count = 0;

constinit LimitNotice labels_full;
constinit LimitNotice prefixed_labels_full;

/// The slot that holds `text`, or else the empty one where it belongs, and what was in it.
std::pair<Slot*, LabelEntry*> find(std::string_view text) {
  for (std::size_t i = std::hash<std::string_view>{}(text);; ++i) {
    Slot& slot = slots[i % slots.size()];
    LabelEntry* held = slot.load(std::memory_order_acquire);
    if (held == nullptr || held->text == text) return {&slot, held};
  }
}

/// It needs table_mutex.
LabelEntry* find_or_add(std::string_view text) {
  auto [slot, held] = find(text);
  if (held == nullptr) {
    held = new LabelEntry{std::string{text}};
    slot->store(held, std::memory_order_release);
    ++count;
  }
  return held;
}

/// The entry of the text, or of its family if that has no room for it. Families and the table only ever fill, so a
/// text gets the same entry each time.
// NOLINTNEXTLINE(misc-no-recursion): families nest only a few deep
LabelEntry* intern(std::string_view text) {
  if (LabelEntry* known = find(text).second) return known;
  const std::optional<NameFamily> family = family_of(text);
  LabelEntry* const shared = family ? intern(family->name) : nullptr;
  if (family && shared->text != family->name) return shared;

  std::unique_lock lock{table_mutex};
  if (LabelEntry* added_meanwhile = find(text).second) return added_meanwhile;
  const std::size_t allowance = allowance_in_table(max_labels_in_family, count, Label::max_count);
  if (family && shared->members >= allowance) {
    lock.unlock();
    // A '#' for a number explains itself. Here words are lost.
    if (family->kind == NameFamily::Kind::prefixed) {
      prefixed_labels_full.send(allowance, "labels like " + quote(shared->text), "new ones share that name");
    }
    return shared;
  }
  if (count >= Label::max_count) {
    LabelEntry* const substitute = family ? shared : find_or_add(overflow_label);
    lock.unlock();
    labels_full.send(Label::max_count, "labels", "new ones are \"(too many labels)\" or take the name of similar ones");
    return substitute;
  }
  if (family) ++shared->members;
  return find_or_add(text);
}

}  // namespace

Label::Label(std::string_view text) : text_{text.empty() ? nullptr : &intern(cut(text, max_bytes))->text} {}

}  // namespace tidemark

#pragma once

#include <string>
#include <vector>

#include "compute/flame.hpp"
#include "compute/owners.hpp"
#include "compute/scene.hpp"
#include "widgets/table.hpp"

// What several screens show alike.
namespace tidemark::viewer {

/// "cuda:0 device at 1.25 s, in step 7"
std::string heap_and_time(const Scene& scene);
/// "up to 1.25 s"
std::string up_to_cursor(const Scene& scene);

/// For a screen that needs live blocks, and has none.
void say_nothing_is_live(const Scene& scene, const Box& box);
/// For a screen that counts, and has counted nothing yet: what to do if the cursor is early, and otherwise `advice`.
std::string_view counting_advice(const Scene& scene, std::string_view advice);

/// Who holds a heap's bytes. Opening a row shows its blocks.
class OwnersTable {
 public:
  OwnersTable();
  /// Returns whether a row was opened.
  bool draw(Scene& scene, const Box& box, const Owners& owners, bool keys);

 private:
  Table table_;
};

/// All that is known of an item, the most telling first.
std::vector<Fact> facts_about(const Inventory& inventory, std::size_t item);

/// The selected item, with its stack.
class ItemPanel {
 public:
  void draw(Scene& scene, const Box& box, const Inventory& inventory, std::optional<std::size_t> item);

 private:
  AsyncMemo<stack_lines> stack_;
};

}  // namespace tidemark::viewer

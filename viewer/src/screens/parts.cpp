#include "screens/parts.hpp"

#include <array>

#include <fmt/format.h>

#include "tidemark/recording/wording.hpp"

#include "widgets/shapes.hpp"

namespace tidemark::viewer {
namespace {

constexpr std::array owner_columns{
    Column{"Live", 1.35F, Align::right, "Requested bytes. Double-click a row to see its blocks"},
    Column{"Blocks", 0.75, Align::right},
    Column{"Label", 1.25F},
    Column{"Line", 2.4F},
    Column{"Source", 2.2F, Align::left, "The text of the line, or failing that its scopes"},
};

void add_uses(std::vector<Fact>& facts, const Inventory& inventory, const std::vector<Inventory::Use>& uses,
              std::string_view side) {
  for (const Inventory::Use& use : uses) {
    const SiteText& site = inventory.origins[use.origin].site;
    facts.push_back({fmt::format("{} {}", side, use.writes ? "write" : "read"),
                     use.time < Time{} ? "before the recording" : format_age(inventory, use.time) + " ago"});
    if (site.has_line) facts.push_back({"", site.place, style::place});
  }
}

}  // namespace

std::string heap_and_time(const Scene& scene) {
  const auto step = recording::step_in_progress(*scene.model(), *scene.info().latest);
  return scene.info().heap_name + " at " + format_time(scene.moment().time) +
         (step ? ", in step " + format_count(*step) : "");
}

std::string up_to_cursor(const Scene& scene) { return "up to " + format_time(scene.moment().time); }

void say_nothing_is_live(const Scene& scene, const Box& box) {
  if (scene.info().peak.requested == 0) {
    empty_state(box, "Nothing has been allocated", {scene.info().heaps.size() > 1 ? "Press H for the next heap." : ""});
  } else {
    empty_state(box, "Nothing is live at the cursor", {"Press P to go to the peak, or click the timeline below."});
  }
}

std::string_view counting_advice(const Scene& scene, std::string_view advice) {
  const bool early = scene.navigator.cursor() < scene.info().extent.end;
  return early ? "This is counted up to the cursor. Press End to count everything." : advice;
}

OwnersTable::OwnersTable() : table_{"owners", owner_columns} {}

bool OwnersTable::draw(Scene& scene, const Box& box, const Owners& owners, bool keys) {
  if (owners.rows.empty()) {
    say_nothing_is_live(scene, box);
    return false;
  }
  const auto cells = [&](std::size_t index) -> std::vector<Cell> {
    const Owners::Row& row = owners.rows[index];
    return {{.text = format_size(row.bytes), .bar = share_of(row.bytes, owners.rows.front().bytes)},
            {format_count(row.blocks), style::muted},
            label_cell(row.site, scene.info().labels),
            place_cell(row.site),
            source_cell(row.site)};
  };
  if (table_.draw(box, owners.rows.size(), cells, keys) != Table::Event::opened) return false;
  scene.show_blocks_of(owners.rows[table_.selected.value_or(0)].site);
  return true;
}

std::vector<Fact> facts_about(const Inventory& inventory, std::size_t item) {
  const Inventory::Item& about = inventory.items[item];
  const Inventory::Origin& origin = inventory.origins[about.origin];
  const bool is_block = item < inventory.blocks;
  std::vector<Fact> facts{
      {"Size", format_size(about.bytes)},
      {"Padding", about.padding > 0 ? format_size(about.padding) : ""},
      {"Line", origin.site.place, origin.site.has_line ? style::place : style::muted},
      {"Source", origin.site.source, style::code},
      {"Function", origin.site.function},
      {"Scopes", origin.site.scopes},
      {"Category", origin.category == Category::other ? "" : std::string{to_string(origin.category)}},
      {"Module", origin.module},
      {"Status", inventory.statuses[about.status]},
      {"Off device", is_block ? recording::describe(inventory.off_device(about.address, about.bytes)) : ""},
      {"Stream", origin.stream},
      {"Thread", origin.thread != 0 ? fmt::format("{}", origin.thread) : ""},
      {"Age", is_block ? format_age(inventory, about.born) : ""},
      {"Address", about.address != 0 ? format_address(about.address) : "", style::code},
  };
  if (about.buffer == Inventory::none) return facts;

  const Inventory::Buffer& buffer = inventory.buffers[about.buffer];
  facts.push_back({"Elements", buffer.type});
  facts.push_back({"Workspace", buffer.workspace});
  facts.push_back({"Current on", std::string{buffer.current}});
  add_uses(facts, inventory, buffer.on_device, "Device");
  add_uses(facts, inventory, buffer.on_host, "Host");
  return facts;
}

void ItemPanel::draw(Scene& scene, const Box& box, const Inventory& inventory, std::optional<std::size_t> item) {
  if (!item) {
    const Box body = panel(box, "Block").body;
    if (scene.selection) {
      empty_state(body, "It is not live at the cursor");
    } else {
      empty_state(body, "None is selected", {"Click one for its line and stack."});
    }
    return;
  }

  const Inventory::Origin& origin = inventory.origins[inventory.items[*item].origin];
  Scroller scroller{"item", panel(box, origin.site.label).body};
  write_facts(scroller.rest, facts_about(inventory, *item), px(86));
  scroller.rest.take_top(px(10));
  write(scroller.rest.take_top(line_height()), "Stack", style::strong);
  const auto& lines = stack_.get(scene.worker(), scene.model(), scene.resolver(), origin.id);
  if (!lines) return;
  if (lines->empty()) {
    write(scroller.rest.take_top(line_height()), "None was recorded. To get stacks, run", style::muted);
    write(scroller.rest.take_top(line_height()), "with TIDEMARK_STACKS=on.", style::muted);
  }
  for (const StackLine& line : *lines) {
    write(scroller.rest.take_top(px(21)), line.function);
    if (!line.place.empty()) write(scroller.rest.take_top(px(19)).inset(px(12), 0), line.place, style::place);
    if (!line.source.empty()) write(scroller.rest.take_top(px(19)).inset(px(12), 0), line.source, style::code);
  }
}

}  // namespace tidemark::viewer

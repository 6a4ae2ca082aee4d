#include "compute/map.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "tidemark/saturating.hpp"

#include "compute/devices.hpp"

namespace tidemark::viewer {
namespace {

/// Which colour each block gets, and what the colours are called.
class Colouring {
 public:
  Colouring(const Inventory& inventory, ColourBy by, const ColourKey& labels) : by_{by}, now_{seconds(inventory.time)} {
    name(ColourRole::requested, "requested");
    name(ColourRole::padding, "padding");
    name(ColourRole::pending, "pending");
    name(ColourRole::cached, by == ColourBy::state ? "cached" : "cached or pending");
    if (by == ColourBy::label) use(labels, "other labels");
    if (by == ColourBy::stream) use(stream_key(inventory), "other streams");
    if (by == ColourBy::age) choose_ages(inventory);
    for (const Inventory::Origin& origin : inventory.origins) {
      of_origin_.push_back(inks_.of(by == ColourBy::stream ? origin.stream : origin.site.label));
    }
  }

  ColourRole of(const Inventory::Item& block) const {
    if (block.pending) return by_ == ColourBy::state ? ColourRole::pending : ColourRole::cached;
    if (by_ == ColourBy::state) return ColourRole::requested;
    if (by_ != ColourBy::age) return of_origin_[block.origin];
    if (block.born < Time{}) return ColourRole::others;
    const double age = now_ - seconds(block.born);
    return age_role(static_cast<std::size_t>(std::ranges::lower_bound(age_bounds_, age) - age_bounds_.begin()));
  }

  /// Padding and pending memory get their own colours only when colouring by state. In the other modes, labels need
  /// those colours.
  ColourRole of_padding(const Inventory::Item& block) const {
    return by_ == ColourBy::state && !block.pending ? ColourRole::padding : of(block);
  }

  std::vector<Portion> legend(const AddressSpace& space) const {
    std::array<std::uint64_t, role_count> bytes{};
    std::uint64_t& cached = bytes[static_cast<std::size_t>(ColourRole::cached)];
    for (const AddressSpace::Region& region : space.regions) cached += region.bytes;
    for (std::size_t index = 0; index < space.inventory->blocks; ++index) {
      const Inventory::Item& block = space.inventory->items[index];
      cached = sub_sat(cached, block.bytes + block.padding);
      bytes[static_cast<std::size_t>(of(block))] += block.bytes;
      bytes[static_cast<std::size_t>(of_padding(block))] += block.padding;
    }
    std::vector<Portion> portions;
    for (std::size_t role = 0; role < role_count; ++role) {
      if (bytes[role] > 0) portions.push_back({names_[role], static_cast<ColourRole>(role), bytes[role]});
    }
    std::ranges::stable_partition(portions, [](const Portion& portion) { return portion.role != ColourRole::others; });
    std::ranges::stable_partition(portions, [](const Portion& portion) { return portion.role != ColourRole::cached; });
    return portions;
  }

 private:
  /// In order of name, so that a stream keeps its colour as the cursor moves.
  static ColourKey stream_key(const Inventory& inventory) {
    ColourKey roles;
    for (const Inventory::Origin& origin : inventory.origins) roles.names.push_back(origin.stream);
    std::ranges::sort(roles.names);
    roles.names.erase(std::ranges::unique(roles.names).begin(), roles.names.end());
    roles.names.resize(std::min(roles.names.size(), series_role_count));
    return roles;
  }

  void name(ColourRole role, std::string text) { names_[static_cast<std::size_t>(role)] = std::move(text); }

  void use(ColourKey roles, const char* rest) {
    inks_ = std::move(roles);
    for (const std::string& text : inks_.names) name(inks_.of(text), text);
    name(ColourRole::others, rest);
  }

  /// Each step is four times as old as the one before, and the last holds what is over half as old as the oldest.
  void choose_ages(const Inventory& inventory) {
    Time first = inventory.time;
    for (const Inventory::Item& item : inventory.items) {
      if (item.born >= Time{}) first = std::min(first, item.born);
    }
    double bound = seconds({first, inventory.time}) / 2;
    name(age_role(age_bounds_.size()), "over " + format_seconds(bound));
    for (std::size_t step = age_bounds_.size(); step-- > 0; bound /= 4) {
      age_bounds_[step] = bound;
      name(age_role(step), "up to " + format_seconds(bound));
    }
    name(ColourRole::others, "from before the recording");
  }

  ColourBy by_;
  double now_;
  ColourKey inks_;
  std::vector<ColourRole> of_origin_;
  std::array<double, age_role_count - 1> age_bounds_{};
  std::array<std::string, role_count> names_;
};

/// Turns stretches of positions, given in order, into runs. One that is too short to see alone is pooled in its cell.
class Painter {
 public:
  explicit Painter(const MapPicture& picture) : picture_{picture}, cells_(picture.grid.rows * picture.grid.columns) {}

  void paint(double position, std::uint64_t bytes, ColourRole role, std::uint32_t item = Inventory::none) {
    const double start = (position - picture_.begin) / picture_.cell;
    const double width = static_cast<double>(bytes) / picture_.cell;
    const double begin = std::max(start, 0.0);
    const double end = std::min(start + width, static_cast<double>(cells_.size()));
    if (begin >= end) return;
    if (width >= 2) {
      add_runs(wide_, begin, end, {.role = role, .item = item});
      cells_[static_cast<std::size_t>(begin)].hidden += std::ceil(begin) - begin;
      cells_[static_cast<std::size_t>(std::ceil(end)) - 1].hidden += end - std::floor(end);
      return;
    }
    for (auto cell = static_cast<std::size_t>(begin); static_cast<double>(cell) < end; ++cell) {
      const auto left = static_cast<double>(cell);
      cells_[cell].add(role, std::min(end, left + 1) - std::max(begin, left));
    }
  }

  /// Appends what has been painted to some runs of the picture.
  void finish(std::vector<MapPicture::Run>& runs) {
    for (std::size_t first = 0; first < cells_.size();) {
      const Cell& cell = cells_[first];
      std::size_t last = first + 1;
      while (last < cells_.size() && cells_[last].role == cell.role && cells_[last].fill() == cell.fill()) ++last;
      if (cell.fill() > 0) {
        add_runs(runs, static_cast<double>(first), static_cast<double>(last), {.role = cell.role, .fill = cell.fill()});
      }
      first = last;
    }
    runs.insert(runs.end(), wide_.begin(), wide_.end());
  }

 private:
  struct Cell {
    double covered = 0;
    double hidden = 0;  ///< behind the end of a wide run
    double lead = 0;
    ColourRole role{};

    /// The Boyer-Moore majority vote: a colour that covers more than all the others together is sure to win.
    void add(ColourRole voter, double width) {
      covered += width;
      lead += voter == role ? width : -width;
      if (lead >= 0) return;
      role = voter;
      lead = -lead;
    }
    /// Rounded up to a quarter, so that one small block in a large hole still shows.
    float fill() const {
      return covered == 0 ? 0 : static_cast<float>(std::ceil(4 * covered / std::max(1 - hidden, covered)) / 4);
    }
  };

  void add_runs(std::vector<MapPicture::Run>& runs, double begin, double end, MapPicture::Run run) const {
    const auto columns = static_cast<double>(picture_.grid.columns);
    for (run.row = static_cast<std::uint32_t>(begin / columns); run.row * columns < end; ++run.row) {
      run.begin = static_cast<float>(std::max(begin - run.row * columns, 0.0));
      run.end = static_cast<float>(std::min(end - run.row * columns, columns));
      runs.push_back(run);
    }
  }

  const MapPicture& picture_;
  std::vector<Cell> cells_;
  std::vector<MapPicture::Run> wide_;
};

}  // namespace

MapWindow MapWindow::zoomed(double factor, double about, double shortest) const {
  const double next = std::clamp(length * factor, std::min(shortest, 1.0), 1.0);
  return MapWindow{begin + (length - next) * about, next}.panned(0);
}

MapWindow MapWindow::panned(double fraction) const {
  return {std::clamp(begin + length * fraction, 0.0, 1 - length), length};
}

MapPicture picture_of(const Shared<AddressSpace>& space, MapWindow window, MapGrid grid, ColourBy by,
                      const ColourKey& labels) {
  const Inventory& inventory = *space->inventory;
  const Colouring colouring{inventory, by, labels};
  MapPicture picture{.space = space,
                     .grid = grid,
                     .begin = window.begin * space->length,
                     .cell = window.length * space->length / static_cast<double>(grid.rows * grid.columns),
                     .legend = colouring.legend(*space),
                     .off_device_legend = portions_of(inventory.off_device(0, UINT64_MAX))};
  if (picture.cell <= 0) return picture;

  Painter ground{picture};
  for (const AddressSpace::Region& region : space->regions)
    ground.paint(region.position, region.bytes, ColourRole::cached);
  ground.finish(picture.runs);

  Painter blocks{picture};
  for (std::uint32_t index = 0; index < inventory.blocks; ++index) {
    const Inventory::Item& block = inventory.items[index];
    const double position = space->position_of(block.address);
    const ColourRole role = colouring.of(block);
    if (const ColourRole padding = colouring.of_padding(block); padding == role) {
      blocks.paint(position, block.bytes + block.padding, role, index);
    } else {
      blocks.paint(position, block.bytes, role, index);
      blocks.paint(position + static_cast<double>(block.bytes), block.padding, padding);
    }
  }
  blocks.finish(picture.runs);

  Painter away{picture};
  for (const recording::Relocated& range : inventory.relocations) {
    away.paint(space->position_of(range.address), range.bytes,
               range.to == Residency::host ? ColourRole::overflowed : ColourRole::asleep);
  }
  away.finish(picture.off_device);
  return picture;
}

}  // namespace tidemark::viewer

#pragma once

#include <cstdint>
#include <vector>

#include "compute/address_space.hpp"
#include "compute/colour_role.hpp"

namespace tidemark::viewer {

enum class ColourBy : std::uint8_t { label, state, stream, age };

/// The part of an address space that is shown, as fractions of its length.
struct MapWindow {
  double begin = 0;
  double length = 1;

  /// The point `about` of the way through it keeps its place. It gets no shorter than `shortest`.
  MapWindow zoomed(double factor, double about, double shortest) const;
  /// By a fraction of itself.
  MapWindow panned(double fraction) const;
  bool operator==(const MapWindow&) const = default;
};

/// The window is wrapped into rows, like text.
struct MapGrid {
  std::size_t rows = 1;
  std::size_t columns = 1;

  bool operator==(const MapGrid&) const = default;
};

/// What to draw. However many blocks there are, it has at most a few runs for each cell of the grid.
struct MapPicture {
  struct Run {
    std::uint32_t row = 0;
    float begin = 0;  ///< in columns
    float end = 0;
    ColourRole role{};
    float fill = 1;                        ///< how much of a run of blocks smaller than a cell is in use
    std::uint32_t item = Inventory::none;  ///< if it is all or part of one block
  };

  Shared<AddressSpace> space;
  MapGrid grid;
  double begin = 0;             ///< a position
  double cell = 0;              ///< in bytes
  std::vector<Run> runs;        ///< in the order of drawing
  std::vector<Run> off_device;  ///< to be drawn over those, however they are coloured
  std::vector<Portion> legend;  ///< of the whole heap
  std::vector<Portion> off_device_legend;

  double position_at(std::size_t row, double column) const {
    return begin + (static_cast<double>(row * grid.columns) + column) * cell;
  }
};

MapPicture picture_of(const Shared<AddressSpace>& space, MapWindow window, MapGrid grid, ColourBy by,
                      const ColourKey& labels);

}  // namespace tidemark::viewer

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compute/colour_role.hpp"
#include "compute/format.hpp"

namespace tidemark::viewer {

enum class StackBy : std::uint8_t { category, line, label, state };

/// Memory over time, in layers that lie on each other. Every step has a point at each end, so the edges are upright.
struct StackedCurve {
  struct Layer {
    std::string name;
    ColourRole role{};
    std::vector<double> top;  ///< with all the layers beneath it
    std::string key;          ///< its name in Owners::by_layer; empty for one that holds what is left
    std::string source;
  };

  Interval interval;
  StackBy by{};
  std::vector<double> seconds;
  std::vector<Layer> layers;     ///< from the bottom
  std::vector<double> reserved;  ///< the top of all states
  std::vector<double> resident;  ///< the part of that which is on the device
  /// Bands that lie on each other from `resident` upwards, over the layers. Only those that have any bytes.
  std::vector<Layer> off_device;
  std::vector<double> limit;  ///< 0 where there is none
  double most = 0;            ///< the top of everything but the limit

  /// Each layer's own bytes in the step around a time. Nothing outside the steps.
  std::vector<Portion> at(Time time) const;
  /// The same for the bands, without those that are empty then.
  std::vector<Portion> off_device_at(Time time) const;
};

/// The most telling way that the curve has: by category, by line, by label if there are several, or else by state.
StackBy default_stacking(const recording::MemoryCurve& curve);
ColourKey label_key(const recording::MemoryCurve& curve);
StackedCurve stacked_curve(const recording::MemoryCurve& curve, Interval interval, StackBy by, const ColourKey& labels);
StackedCurve memory_stack(const History& history, HeapId heap, Interval interval, std::size_t steps, StackBy by,
                          const ColourKey& labels);

/// None if there are more than `most`.
std::vector<recording::StepMark> step_ends(const History& history, Interval interval, std::size_t most);

/// One kind of activity.
struct ActivityLane {
  struct Mark {
    Interval when;
    std::size_t row = 0;  ///< a scope lies below the one that encloses it
    std::string name;     ///< of the first, like the site and device
    SiteText site;
    std::string device;
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
  };

  recording::Activity::Kind kind{};
  std::string name;
  std::size_t rows = 1;
  std::vector<Mark> marks;
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;
};

/// A lane for each kind that the history has anywhere, so that none comes or goes with the zoom.
std::vector<ActivityLane> activity_lanes(const History& history, const HeapModel& latest, Interval interval,
                                         std::size_t steps);

}  // namespace tidemark::viewer

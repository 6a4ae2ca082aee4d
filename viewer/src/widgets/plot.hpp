#pragma once

#include <span>
#include <vector>

#include "compute/navigator.hpp"
#include "compute/ticks.hpp"
#include "compute/timeline.hpp"
#include "widgets/text.hpp"

namespace tidemark::viewer {

struct Axis {
  double min = 0;
  double max = 1;
  std::vector<Tick> ticks;
};

/// With as many ticks as suit that width.
Axis time_axis(Interval interval, float width);

/// A plot that fills a box while this lives. It has no input, legend or labels of its own: those of ImPlot take ids
/// and formats, and would not line up with what is drawn beside them.
class Plot {
 public:
  Plot(const char* id, const Box& box, const Axis& x, const Axis& y);
  Plot(const Plot&) = delete;
  Plot& operator=(const Plot&) = delete;
  ~Plot();

  void stack(const StackedCurve& stack) const;
  void line(std::span<const double> x, std::span<const double> y, Colour colour) const;
  void dots(std::span<const double> x, std::span<const double> y, Colour colour) const;
  /// At 0, 1, 2 and so on.
  void bars(std::span<const double> heights, Colour colour) const;

 private:
  bool open_ = false;
};

/// Writes the ticks in a box that is as wide as the plot.
void label_x(const Box& box, const Axis& axis);
/// The same for one that is as high.
void label_y(const Box& box, const Axis& axis);

/// An upright line at a time, if that is within the interval that the box shows. Its name goes beside its top.
void mark_time(const Box& box, Interval shown, Time time, Colour colour, std::string_view name = {});
/// Greys out the stretches whose events are missing.
void mark_gaps(const Box& box, Interval shown, std::span<const Interval> gaps);
/// The cursor, and the mark if it has been set.
void mark_cursor(const Box& box, Interval shown, const Navigator& navigator);

/// Lets the mouse move the cursor, zoom and pan in a box that shows `shown`. Returns the time under an idle mouse.
/// Without `wheel`, only Ctrl and the wheel zoom, and the wheel alone is left to scroll.
std::optional<Time> navigate_with_mouse(const char* id, const Box& box, Interval shown, Navigator& navigator,
                                        bool wheel = true);

}  // namespace tidemark::viewer

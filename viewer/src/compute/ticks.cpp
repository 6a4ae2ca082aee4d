#include "compute/ticks.hpp"

#include <algorithm>
#include <cmath>

#include "compute/format.hpp"

namespace tidemark::viewer {
namespace {

/// The least of 1, 2 or 5 times a power of ten that is at least `least`.
double decimal_step(double least) {
  const double power = std::pow(10.0, std::floor(std::log10(least)));
  for (const double factor : {1.0, 2.0, 5.0}) {
    if (factor * power >= least) return factor * power;
  }
  return 10 * power;
}

double clock_step(double least) {
  if (least <= 10) return decimal_step(least);
  for (const double step : {15.0, 30.0, 60.0, 120.0, 300.0, 600.0, 900.0, 1800.0}) {
    if (step >= least) return step;
  }
  return 3600 * decimal_step(std::max(least / 3600, 1.0));
}

/// The multiples of `step` from `first` to `last`.
template <class Format>
std::vector<Tick> multiples(double first, double last, double step, Format format) {
  constexpr int limit = 200;  // where a double can no longer tell neighbours apart
  std::vector<Tick> ticks;
  const double start = std::ceil(first / step);
  for (int index = 0; index < limit && (start + index) * step <= last; ++index) {
    const double value = (start + index) * step;
    ticks.push_back({value, format(value)});
  }
  return ticks;
}

/// "96 MiB" and not "96.0 MiB".
std::string format_round_size(double bytes) {
  std::string text = format_bytes(bytes);
  if (text.find('.') == std::string::npos) return text;
  const std::size_t space = text.find(' ');
  const std::size_t last = text.find_last_not_of('0', space - 1);
  const std::size_t end = text[last] == '.' ? last : last + 1;
  return text.erase(end, space - end);
}

double least_step(double range, double most, double floor) { return std::max(range / std::max(most, 1.0), floor); }

}  // namespace

std::vector<Tick> time_ticks(Interval interval, double most) {
  const double step = clock_step(least_step(seconds(interval), most, 1e-9));
  return multiples(seconds(interval.begin), seconds(interval.end), step, [step](double value) {
    return format_time(std::chrono::round<Time>(std::chrono::duration<double>{value}), step);
  });
}

std::vector<Tick> size_ticks(double top, double most) {
  return multiples(0, top, std::exp2(std::ceil(std::log2(least_step(top, most, 1)))), format_round_size);
}

std::vector<Tick> count_ticks(double top, double most) {
  return multiples(0, std::min(top, 0x1p63), decimal_step(least_step(top, most, 1)),
                   [](double value) { return format_count(static_cast<std::uint64_t>(value)); });
}

}  // namespace tidemark::viewer

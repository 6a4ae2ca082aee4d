#include "compute/streams.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

namespace tidemark::viewer {
namespace {

using recording::StreamLoad;

/// Those that get a lane of their own, in order.
std::vector<StreamLoad> busiest_streams(std::vector<StreamLoad> loads, std::size_t most) {
  const std::size_t room = loads.size() <= most ? most : std::max<std::size_t>(most, 1) - 1;
  std::erase_if(loads, [](const StreamLoad& load) { return load.stream == recording::DeviceStream{}; });
  std::ranges::stable_sort(loads, std::greater{}, &StreamLoad::busy_seconds);
  loads.resize(std::min(loads.size(), room));
  std::ranges::sort(loads, {}, &StreamLoad::stream);
  return loads;
}

StreamLane lane_for(const StreamLoad& load, const HeapModel& latest, bool with_device) {
  const std::string device = printable(latest.text(load.stream.device));
  const std::string given = printable(latest.text(load.name));
  const std::string numbered = fmt::format("stream {}", load.stream.number);
  const std::string& name = given.empty() ? numbered : given;
  return {.name = with_device ? device + " " + name : name,
          .whole_name = fmt::format("{} {}{}", device, numbered, given.empty() ? "" : ", " + given)};
}

}  // namespace

std::vector<StreamLane> stream_lanes(const History& history, const HeapModel& latest, Interval interval,
                                     std::size_t steps, std::size_t most) {
  // The marks come first, so that a stream which has only just begun cannot be missing from the list.
  const std::vector<recording::WorkMark> marks = history.device_work(interval, steps);
  const std::vector<StreamLoad> all = history.device_streams();
  const bool has_devices = !all.empty() && all.front().stream.device != all.back().stream.device;

  std::vector<StreamLane> lanes;
  std::map<recording::DeviceStream, std::size_t> places;
  for (const StreamLoad& load : busiest_streams(all, most)) {
    places[load.stream] = lanes.size();
    lanes.push_back(lane_for(load, latest, has_devices));
  }
  if (lanes.size() < all.size()) lanes.push_back({"other streams", "The streams that have no lane of their own"});

  const double step = seconds(interval) / static_cast<double>(std::max<std::size_t>(steps, 1));
  for (const recording::WorkMark& work : marks) {
    const auto place = places.find(work.stream);
    StreamLane& lane = place != places.end() ? lanes[place->second] : lanes.back();
    const recording::Site site = recording::site_of(latest, work.longest.origin);
    lane.marks.push_back({.work = work,
                          .name = printable(latest.text(work.longest.name)),
                          .op = printable(site.label),
                          .site = site_text(site),
                          .fullness = std::min(share_of(seconds(work.busy), std::max(seconds(work.when), step)), 1.0)});
    lane.count += work.count;
    lane.busy_seconds += seconds(work.busy);
  }
  return lanes;
}

}  // namespace tidemark::viewer

#pragma once

#include "compute/streams.hpp"
#include "widgets/box.hpp"

namespace tidemark::viewer {

float stream_lane_height();
/// Its name, and beside that its work, on the timeline's axis.
void draw_stream_lane(const Box& name, const Box& track, const StreamLane& lane, Interval view);

}  // namespace tidemark::viewer

#pragma once

#include <vector>

#include "compute/devices.hpp"
#include "widgets/box.hpp"

namespace tidemark::viewer {

/// A panel for each device, with its ledger and its heaps.
void draw_devices(const Box& box, const std::vector<DeviceBreakdown>& devices);
/// What those need so as not to scroll.
float devices_height(const std::vector<DeviceBreakdown>& devices);

}  // namespace tidemark::viewer

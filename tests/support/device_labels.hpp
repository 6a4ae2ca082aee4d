#pragma once

#include <string>

#include "tidemark/devices.hpp"

namespace tidemark::test {

/// The labels with which each of a device's series begins.
inline std::string device_labels(const std::string& name) {
  const DeviceInfo info = open_device(name)->info();
  return "device=\"" + info.name + (info.uuid.empty() ? "" : "\",uuid=\"" + info.uuid) + '"';
}

}  // namespace tidemark::test

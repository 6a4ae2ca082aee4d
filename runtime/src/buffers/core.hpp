#pragma once

#include <memory>
#include <utility>

#include "tidemark/events/buffer_reporter.hpp"
#include "tidemark/python_stack.hpp"

#include "allocator/allocator.hpp"
#include "buffers/extension_slot.hpp"
#include "buffers/residency_manager.hpp"
#include "buffers/stream_directory.hpp"
#include "locality/check_state.hpp"

namespace tidemark::detail {

/// The state behind one Runtime. Every public handle shares ownership of it, so handles may be destroyed in any order.
struct Core {
  Core(std::shared_ptr<Device> device, const RuntimeOptions& options) : allocator{std::move(device), options} {}

  /// A forked child leaks its copy, since the locks and the driver's handles in it belong to the parent.
  static std::shared_ptr<Core> create(std::shared_ptr<Device> device, const RuntimeOptions& options) {
    python::start();  // for the lines in an OOM's message, and for a viewer that attaches later
    return {new Core{std::move(device), options}, [](const Core* core) {
              if (!core->allocator.forked()) delete core;
            }};
  }

  /// As Allocator::allocate, but spills buffers before it gives up. The caller must not hold the residency lock.
  void* allocate(std::size_t bytes, const StreamTimeline& stream, const AllocationOptions& options) {
    void* block = allocator.allocate(bytes, stream, options, OnShortage::return_null);
    if (block != nullptr || bytes == 0) [[likely]] {
      return block;
    }
    return residency.allocate_raw(bytes, stream, options);
  }

  StreamDirectory streams;
  Allocator allocator;
  ResidencyManager residency{allocator};
  CheckState checks;
  ExtensionSlot extension;
  const events::BufferReporter reporter{allocator.device().info().name, [this](const auto& is_missing) {
                                          checks.report_totals(reporter);
                                          residency.counters().report_bounces(reporter);
                                          return residency.registry().report(is_missing);
                                        }};
};

}  // namespace tidemark::detail

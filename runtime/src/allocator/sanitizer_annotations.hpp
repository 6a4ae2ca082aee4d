#pragma once

#include <cstddef>
#include <map>

#include "tidemark/device.hpp"

namespace tidemark::detail {

/// Shows the device's memory checker where the blocks lie inside a pool's segments. The pool's lock guards it.
///
/// A block need not be hidden when it is freed: one that a graph may still use stays shown until its memory is handed
/// out again or given back.
class SanitizerAnnotations {
 public:
  explicit SanitizerAnnotations(Device& device) : device_{device} {}

  void add_segment(const std::byte* start, std::size_t bytes);
  /// Before the segment is freed.
  void remove_segment(const std::byte* start) noexcept;

  /// `extent` includes the red zone, and `bytes` does not.
  void show(const std::byte* block, std::size_t bytes, std::size_t extent);
  /// Hides every block that reaches into the stretch.
  void hide(const std::byte* start, std::size_t extent) noexcept;

 private:
  struct Segment {
    std::size_t bytes;
    DivisionHandle division;
  };

  Device& device_;
  std::map<const std::byte*, Segment> segments_;
  std::map<const std::byte*, const std::byte*> blocks_;  // the start of each, by its end
};

}  // namespace tidemark::detail

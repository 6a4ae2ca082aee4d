#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "tidemark/recording/heap_model.hpp"

#include "model/rules.hpp"

namespace tidemark::recording {

/// What the program has noticed about itself: the findings of checks, moves, refusals, holders, and its metrics.
class Observations {
 public:
  void apply(const LocalityChecked& checked);
  void apply(const Bounced& bounced);
  void apply(const Moved& moved);
  void apply(const Refused& refused, Time now);
  void apply(const HoldersFound& found);
  /// Its series must be defined.
  void apply(const Reading& reading);
  void describe(const Describe& emit, Time now) const;

  std::vector<LocalityChecked> locality() const;
  std::vector<Bounced> bounces() const;
  std::vector<Moved> moves() const;
  std::span<const OomEvent> oom_events() const noexcept { return oom_events_; }
  std::span<const Holder> holders(HoldersFound::Occasion occasion) const noexcept;
  std::optional<double> value(SeriesId id) const noexcept;
  std::size_t memory_bytes() const noexcept {
    return (locality_.size() + bounces_.size() + moves_.size()) * map_node_bytes;
  }

 private:
  static constexpr std::size_t kept_oom_events = 16;

  // The last part of a key is the device.
  std::map<std::tuple<OriginId, TextId, bool, TextId>, LocalityChecked> locality_;
  std::map<std::tuple<OriginId, TextId>, Bounced> bounces_;
  std::map<std::tuple<HeapId, Moved::Kind, OriginId, OriginId>, Moved> moves_;
  std::vector<OomEvent> oom_events_;
  std::map<HoldersFound::Occasion, HoldersFound> searches_;
  std::vector<std::optional<double>> values_;
};

}  // namespace tidemark::recording

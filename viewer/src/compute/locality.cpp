#include "compute/locality.hpp"

#include <algorithm>
#include <array>

namespace tidemark::viewer {

Locality locality_in(const HeapModel& model) {
  Locality locality;
  for (const recording::LocalityChecks& finding : recording::locality_checks(model)) {
    for (const auto& [name, usable, count] : finding.verdicts) {
      locality.checks.push_back({words_for(finding.site), printable(finding.device), printable(name), usable, count});
      locality.checked += count;
    }
    locality.unusable += finding.unusable;
  }
  // Copies that are made once, as a model is loaded, matter less than the other unusable ones, however many they are.
  std::ranges::stable_sort(locality.checks, {}, [](const Locality::Check& check) {
    return std::pair{check.usable, check.verdict == recording::pageable_copy};
  });

  for (const recording::BounceTotals& finding : recording::bounce_totals(model)) {
    locality.bounces.push_back({words_for(finding.site), printable(finding.device), finding.transfers, finding.bytes});
  }
  return locality;
}

std::string_view meaning_of(std::string_view verdict) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 11> meanings{{
      {"local", "on the stream's device"},
      {"peer", "on another device that its kernels can reach"},
      {"pinned_host", "in pinned host memory"},
      {"managed", "in managed memory"},
      {"pageable", "in ordinary host memory, which a kernel cannot read"},
      {recording::pageable_copy, "in ordinary host memory, so the driver stages their copy"},
      {recording::repeated_pageable_copy, "in ordinary host memory, and staged again and again"},
      {"other_device", "on a device that its kernels cannot reach"},
      {"freed", "in no live block"},
      {"out_of_bounds", "partly outside the block that they start in"},
      {"unknown", "nobody's, such as null"},
  }};
  for (const auto& [name, meaning] : meanings) {
    if (name == verdict) return meaning;
  }
  return {};
}

}  // namespace tidemark::viewer

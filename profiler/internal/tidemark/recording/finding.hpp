#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tidemark/recording/summary.hpp"

// What is wrong with a program, or with its recording. A finding is detected, worded and ranked here, and every output
// only lays it out. To add a kind, write a detector and give it a row in analysis/findings/detectors.cpp.
//
// Part of tidemark::reading. Texts are still the program's own: pass them through `printable` before showing them.
namespace tidemark::recording {

struct Finding;

struct FindingKind {
  enum class Severity : std::uint8_t { error, warning };
  /// Which figures explain a finding. The viewer opens the screen that has them.
  enum class Topic : std::uint8_t { owners, locality, timeline, calls };

  /// What breaks the program ranks first, and what is wrong with the recording last.
  enum class Tier : std::uint8_t { failure, waste, recording };

  std::string_view id;     ///< in JSON, so it must not change
  std::string_view title;  ///< for people; one word
  Severity severity{};
  Topic topic{};
  Tier tier{};
  /// All findings of this kind, in any order. It leaves their `kind` and `omitted` for `detect_findings` to set.
  std::vector<Finding> (*detect)(const Summary&) = nullptr;
};

/// The most urgent first.
std::span<const FindingKind> finding_kinds() noexcept;

struct Finding {
  const FindingKind* kind = nullptr;  ///< one of `finding_kinds`
  std::string what;                   ///< short enough for a table's cell: "14.0 MiB never freed"
  std::string detail;                 ///< the circumstances: "7 blocks in cuda:0 device were live at exit"
  std::optional<Site> site;           ///< nothing if it is about the whole process or a whole heap
  HeapId heap{};                      ///< 0 unless it is about one heap
  std::optional<Time> time;           ///< nothing unless it happened at one moment
  std::string held_by;                ///< "__main__.history, a list of 40"; empty if that is not known
  std::string chain;                  ///< the references from there to a block, one on each line
  std::vector<std::string> advice;    ///< the cause and what to try, a sentence each

  // Its cost.
  std::optional<std::uint64_t> bytes;
  std::optional<CallStats::Seconds> seconds;
  std::optional<std::uint64_t> count;  ///< of OOMs, checks, blocks, copies, moves or events
  /// What waste is ranked by: its bytes as a share of the peak, or its seconds as a share of the run.
  double share = 0;

  /// How many lesser findings of its kind are left out after it. Only the last of a kind has any.
  std::uint64_t omitted = 0;
};

/// So that a kind with many findings cannot push another kind out of sight.
inline constexpr std::size_t max_findings_per_kind = 3;

/// By tier, then the largest share first, then by the order of their kinds, their bytes and their count.
bool ranks_before(const Finding& one, const Finding& other) noexcept;

/// The highest-ranked findings of each kind, in order of rank.
std::vector<Finding> detect_findings(const Summary& summary);

}  // namespace tidemark::recording

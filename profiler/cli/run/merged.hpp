#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "tidemark/recording/finding.hpp"

#include "session/messages.hpp"

// Ranks tend to have the same faults, so the summary says once what several processes have in common.
namespace tidemark::launcher {

/// "rank 3", or "process 4242" if it has no rank.
std::string name_of(const run::Handshake& process);

/// The processes that have something in common.
struct ProcessSet {
  explicit ProcessSet(const run::Handshake& process) : first{process}, last{process.process} {}

  void add(const run::Handshake& process);
  /// "rank 0 and 7 more"
  std::string name() const;

  run::Handshake first;  ///< by rank, and then by id
  std::uint32_t last;    ///< the id of the one that was added most recently
  std::size_t count = 1;
};

/// The findings of all of a run's processes, ranked and limited as one report's are.
class MergedFindings {
 public:
  struct Entry {
    recording::Finding finding;
    ProcessSet processes;
  };

  /// Findings of different processes become one entry if they have the same kind, words and site. All of one process's
  /// findings must be added before the next's.
  void add(const recording::Finding& finding, const run::Handshake& process);
  /// In order of rank. `omitted` counts a finding once for each process that has it.
  std::vector<Entry> entries() const;

 private:
  std::vector<Entry> entries_;
  std::map<const recording::FindingKind*, std::uint64_t> omitted_;
};

/// The first few different reasons why a process's figures are incomplete.
class MergedCaveats {
 public:
  struct Entry {
    std::string text;
    ProcessSet processes;
  };

  void add(const std::string& text, const run::Handshake& process);
  const std::vector<Entry>& entries() const { return entries_; }

 private:
  std::vector<Entry> entries_;
};

}  // namespace tidemark::launcher

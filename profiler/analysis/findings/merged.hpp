#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "tidemark/recording/finding.hpp"

#include "base/process_identity.hpp"

// Ranks tend to have the same faults, so a report over them says once what several processes have in common.
namespace tidemark::recording {

/// "rank 3", "process 4242" if it has no rank, or failing both its recording's name.
std::string process_name(const ProcessIdentity& process);

/// The processes that have something in common.
struct ProcessSet {
  explicit ProcessSet(const ProcessIdentity& process) : first{process}, last{process} {}

  /// It becomes the `first` only if it `may_lead`.
  void add(const ProcessIdentity& process, bool may_lead = true);
  /// "rank 0 and 7 more"
  std::string name() const;

  ProcessIdentity first;  ///< by rank, and then by id
  ProcessIdentity last;   ///< the one that was added most recently
  std::size_t count = 1;
};

/// The findings of all of a job's processes, ranked and limited as one report's are.
class MergedFindings {
 public:
  struct Entry {
    Finding finding;
    ProcessSet processes;
    std::uint64_t least_bytes = 0;  ///< in any of them
  };

  /// Findings of different processes become one entry if they have the same kind and site, and the same words or sizes
  /// within a quarter. The entry then has the largest, and its process comes first. All of one process's findings must
  /// be added before the next's.
  void add(const Finding& finding, const ProcessIdentity& process);
  /// In order of rank. `omitted` counts a finding once for each process that has it.
  std::vector<Entry> entries() const;

 private:
  std::vector<Entry> entries_;
  std::map<const FindingKind*, std::uint64_t> omitted_;
};

/// The first few different reasons why a process's figures are incomplete.
class MergedCaveats {
 public:
  struct Entry {
    std::string text;
    ProcessSet processes;
  };

  void add(const std::string& text, const ProcessIdentity& process);
  const std::vector<Entry>& entries() const { return entries_; }

 private:
  std::vector<Entry> entries_;
};

}  // namespace tidemark::recording

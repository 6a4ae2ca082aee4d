#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tidemark/recording/finding.hpp"

#include "session/messages.hpp"

namespace tidemark::launcher {

/// What the launcher's summary needs from one process's Report.
struct ProcessSummary {
  struct Holder {
    std::string name;
    std::uint64_t bytes = 0;
  };
  struct Peak {
    std::string device;
    std::string description;  ///< of the device
    std::uint64_t bytes = 0;
    std::string step;        ///< " in step 40", or nothing
    std::string categories;  ///< empty if it has none
    // The most first. The last may stand for all others.
    std::vector<Holder> libraries;  ///< each at its own peak
    std::vector<Holder> labels;     ///< at the fullest recorded moment; none unless the program gives labels
    bool is_recorded = false;       ///< whether that moment is the peak
    std::optional<std::uint64_t> unattributed;
  };

  /// A recording that cannot be read gives a `caveat`, and no exception.
  ProcessSummary(run::Handshake handshake, bool has_ended);

  std::uint64_t highest_peak() const { return peaks.empty() ? 0 : peaks.front().bytes; }
  /// Whether it is known to have allocated nothing and run no kernel.
  bool is_idle() const { return !has_worked && findings.empty() && caveat.empty(); }

  run::Handshake process;
  std::string program;
  std::string kernels;                       ///< what they cost, if they were traced
  std::string caveat;                        ///< why the figures may not be the whole story
  std::vector<Peak> peaks;                   ///< the highest first
  std::vector<recording::Owner> peak_lines;  ///< at the highest
  std::vector<recording::Finding> findings;
  bool is_read = false;
  bool has_worked = false;
};

}  // namespace tidemark::launcher

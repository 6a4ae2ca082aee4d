#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "tidemark/recording/group.hpp"

#include "analysis/report/page.hpp"
#include "cli/top/top_frame.hpp"

namespace tidemark::command {

/// The latest frame of a program, or of one process of a run, renewed at each interval.
class Watch {
 public:
  using Clock = std::chrono::steady_clock;

  /// All of the group's members are running programs.
  Watch(const recording::Group& group, recording::Group::Member first, Clock::duration interval);

  const TopFrame& frame() const { return *frame_; }
  /// A row for each of the processes around the one in the frame; none if it is alone.
  const Table& processes() const { return processes_; }
  /// Of the process in the frame.
  recording::Source::Status status() const { return shown_.source->status(); }
  /// Whether all of the program's processes have ended. If so, the frame is the last.
  bool program_has_gone() const { return gone_; }
  Clock::time_point next_poll() const;

  /// Returns whether there is a new frame.
  bool update();
  /// Shows the process that is this many places further on, wrapping around.
  void step(int places);

 private:
  bool is_finished() const;
  void show(const recording::Group::Member& member);
  void renew();

  const recording::Group& group_;
  recording::Group::Member shown_;
  Clock::duration interval_;
  std::unique_ptr<TopFrame> frame_;
  Table processes_;
  Clock::time_point due_;
  bool is_picked_ = false;  ///< whether the user has asked for this process, and so may want it after its end
  bool gone_ = false;
};

}  // namespace tidemark::command

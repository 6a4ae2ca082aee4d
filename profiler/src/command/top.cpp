#include <algorithm>
#include <cmath>
#include <thread>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/recording/source.hpp"
#include "tidemark/units.hpp"

#include "command/output.hpp"
#include "command/subcommands.hpp"
#include "command/terminal.hpp"
#include "command/top_frame.hpp"

namespace tidemark::command {

using namespace recording;

namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::duration<double> shortest_interval{0.05};
constexpr std::chrono::duration<double> longest_interval{3600};
/// Only the present is shown, so there is no use in keeping much of the past.
constexpr std::size_t kept_bytes = 4_MiB;
/// How soon the program's end is noticed.
constexpr std::chrono::milliseconds glance{100};

std::string only_running_program() {
  const std::vector<Running> running = list_running();
  if (running.size() == 1) return running.front().socket;
  if (running.empty()) throw InvalidInput{"no program of yours allows attaching: start one with TIDEMARK_ATTACH=on"};
  std::string message = "several programs are running, so name one:";
  for (const Running& program : running) {
    message += fmt::format("\n  tidemark top {:<8} # {}", program.process, shorten(program.command, 80));
  }
  throw InvalidInput{message};
}

/// The latest frame of a program, renewed at each interval.
class Watch {
 public:
  Watch(const Source& source, Clock::duration interval) : source_{source}, interval_{interval} { renew(); }

  const TopFrame& frame() const { return *frame_; }
  /// If so, the frame is its last.
  bool program_has_gone() const { return gone_; }
  Clock::time_point next_glance() const { return std::min(due_, Clock::now() + glance); }

  /// Returns whether there is a new frame.
  bool update() {
    if (Clock::now() < due_ && !is_finished()) return false;
    renew();
    return true;
  }

 private:
  bool is_finished() const { return source_.status().state == Source::State::finished; }

  void renew() {
    gone_ = is_finished();
    frame_ = std::make_unique<TopFrame>(source_.history().latest(), frame_.get());
    due_ = Clock::now() + interval_;
  }

  const Source& source_;
  Clock::duration interval_;
  std::unique_ptr<TopFrame> frame_;
  Clock::time_point due_;
  bool gone_ = false;
};

void print_frame(const Watch& watch) {
  watch.frame().plain_page(Terminal::is_present() ? std::optional{Terminal::size().columns} : std::nullopt).print();
  flush(stdout, "standard output");
}

/// Until the program goes or the user quits.
void redraw_in_place(Watch& watch) {
  Terminal terminal;
  for (bool stale = true; !watch.program_has_gone();) {
    if (stale) Terminal::draw(watch.frame().screen(Terminal::size()));
    const Terminal::Wake wake = terminal.wait_until(watch.next_glance());
    if (wake == Terminal::Wake::quit) return;
    stale = watch.update() || wake == Terminal::Wake::redraw;
  }
}

/// Until the program goes.
void print_frames(Watch& watch) {
  while (!watch.program_has_gone()) {
    print_frame(watch);
    fmt::print("\n");
    while (!watch.update()) std::this_thread::sleep_until(watch.next_glance());
  }
}

void follow(Watch& watch) {
  if (Terminal::is_present()) {
    redraw_in_place(watch);
  } else {
    print_frames(watch);
  }
}

void say_how_it_went(const Source::Status& status) {
  Page page;
  page.line("");
  for (const std::string& problem : status.problems) page.line(problem, Page::Tone::warning);
  page.line(status.truncated
                ? "The program has gone without ending its stream: it was killed, or the connection was lost."
                : "The program has ended.",
            Page::Tone::warning);
  page.print();
}

}  // namespace

ExitStatus run_top(const TopArguments& arguments) {
  const double seconds = arguments.interval.count();
  if (std::isnan(seconds) || arguments.interval < shortest_interval || arguments.interval > longest_interval) {
    throw InvalidInput{fmt::format("--interval is {}, but must be from {} to {} seconds", seconds,
                                   shortest_interval.count(), longest_interval.count())};
  }
  const Source source{arguments.target ? *arguments.target : only_running_program(), kept_bytes};
  if (source.is_file()) throw InvalidInput{quote(source.name()) + " is a recording: read it with `tidemark report`"};
  source.wait_until_ready();

  Watch watch{source, std::chrono::duration_cast<Clock::duration>(arguments.interval)};
  if (!arguments.once) follow(watch);
  if (arguments.once || watch.program_has_gone()) print_frame(watch);
  if (watch.program_has_gone()) say_how_it_went(source.status());
  return success;
}

}  // namespace tidemark::command

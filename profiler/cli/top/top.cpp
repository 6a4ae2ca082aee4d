#include <array>
#include <cmath>
#include <thread>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/recording/group.hpp"
#include "tidemark/units.hpp"

#include "cli/output.hpp"
#include "cli/subcommands.hpp"
#include "cli/top/terminal.hpp"
#include "cli/top/top_watch.hpp"

namespace tidemark::command {

using namespace recording;

namespace {

constexpr std::chrono::duration<double> shortest_interval{0.05};
constexpr std::chrono::duration<double> longest_interval{3600};
/// Only the present is shown, so there is no use in keeping much of the past.
constexpr std::size_t kept_bytes = 4_MiB;

std::string only_running_program() {
  if (const std::optional<std::string> launcher = only_run()) return *launcher;
  const std::vector<Running> running = list_running();
  if (running.size() == 1) return running.front().socket;
  if (running.empty())
    throw InvalidInput{
        "no program of yours allows attaching: start one with TIDEMARK_ATTACH=on, or under `tidemark run`"};
  std::string message = "several programs are running, so name one:";
  for (const Running& program : running) {
    message += fmt::format("\n  tidemark top {:<8} # {}", program.process, shorten(program.command, 80));
  }
  throw InvalidInput{message};
}

void print_frame(const Watch& watch) {
  watch.frame()
      .plain_page(watch.processes(), Terminal::is_present() ? std::optional{Terminal::size().columns} : std::nullopt)
      .print();
  flush(stdout, "standard output");
}

/// Until the program goes or the user quits.
void redraw_in_place(Watch& watch) {
  Terminal terminal;
  for (bool stale = true; !watch.program_has_gone();) {
    if (stale) Terminal::draw(watch.frame().screen(watch.processes(), Terminal::size()));
    const Terminal::Wake wake = terminal.wait_until(watch.next_poll());
    if (wake == Terminal::Wake::quit) return;
    if (wake == Terminal::Wake::next) watch.step(1);
    if (wake == Terminal::Wake::previous) watch.step(-1);
    stale = watch.update() || wake != Terminal::Wake::time_is_up;
  }
}

/// Until the program goes.
void print_frames(Watch& watch) {
  while (!watch.program_has_gone()) {
    print_frame(watch);
    fmt::print("\n");
    while (!watch.update()) std::this_thread::sleep_until(watch.next_poll());
  }
}

void follow(Watch& watch) {
  if (Terminal::is_present()) {
    redraw_in_place(watch);
  } else {
    print_frames(watch);
  }
}

void print_exit_notice(const Source::Status& status) {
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
  const std::array targets{arguments.target ? *arguments.target : only_running_program()};
  const Group group{targets, kept_bytes};
  const Group::Member first = first_member(group, !arguments.once);
  if (first.source->is_file())
    throw InvalidInput{quote(first.target) + " is a recording: read it with `tidemark report`"};
  for (const Group::Member& member : group.members()) member.source->wait_until_ready();

  Watch watch{group, first, std::chrono::duration_cast<Watch::Clock::duration>(arguments.interval)};
  if (!arguments.once) follow(watch);
  // If reading stopped because memory ran out, this throws, so that it is not mistaken for the program's exit.
  if (watch.program_has_gone()) {
    for (const Group::Member& member : group.members()) member.source->wait_until_ready();
  }
  if (arguments.once || watch.program_has_gone()) print_frame(watch);
  if (watch.program_has_gone()) print_exit_notice(watch.status());
  return success;
}

}  // namespace tidemark::command

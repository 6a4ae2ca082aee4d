// tidemark view: shows a running program or a recording, in a window or as a picture.

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <string>
#include <system_error>
#include <vector>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/error_message.hpp"
#include "tidemark/output_file.hpp"
#include "tidemark/units.hpp"

#include "app/offscreen.hpp"
#include "app/window.hpp"

namespace tidemark::viewer {
namespace {

constexpr int exit_failure = 1;
constexpr int exit_bad_input = 2;

struct Request {
  std::vector<std::string> targets;
  std::string screen = "overview";
  std::string at;
  std::string since;
  std::string size = "1440x900";
  float scale = 1;
  std::string screenshot;
  bool text = false;
  std::string keys;
};

std::string screen_names() {
  std::string names;
  for (const ScreenInfo& facts : screen_infos) names += fmt::format("{}{}", names.empty() ? "" : ", ", facts.name);
  return names;
}

ScreenId parse_screen(std::string_view name) {
  const auto* found = std::ranges::find(screen_infos, name, &ScreenInfo::name);
  if (found == screen_infos.end()) throw InvalidInput{quote(name) + " is not a screen: choose from " + screen_names()};
  return found->id;
}

Geometry parse_geometry(std::string_view size, float scale) {
  constexpr float most_pixels = 8192;
  if (std::isnan(scale) || scale < Geometry::least_scale || scale > Geometry::most_scale) {
    throw InvalidInput{fmt::format("--scale must be from {} to {}", Geometry::least_scale, Geometry::most_scale)};
  }
  const auto side = [&](std::string_view digits, int least) {
    int points = 0;
    const auto [rest, error] = std::from_chars(digits.begin(), digits.end(), points);
    if (error != std::errc{} || rest != digits.end() || points < least ||
        static_cast<float>(points) * scale > most_pixels) {
      throw InvalidInput{quote(size) +
                         " is not a size: give WIDTHxHEIGHT, from 640x400 to 8192 pixels a side once scaled"};
    }
    return points;
  };
  const std::size_t cross = std::min(size.find('x'), size.size());
  return {side(size.substr(0, cross), 640), side(size.substr(std::min(cross + 1, size.size())), 400), scale};
}

std::optional<NamedTime> landmark_if_given(const std::string& text) {
  return text.empty() ? std::nullopt : std::optional{parse_named_time(text)};
}

/// Null if the user is to pick from a list.
Shared<recording::Group> group_of(std::vector<std::string> targets) {
  std::erase(targets, "");
  if (const auto launcher = targets.empty() ? recording::only_run() : std::nullopt) targets.push_back(*launcher);
  return targets.empty() ? nullptr : std::make_shared<recording::Group>(targets);
}

void view(const Request& request) {
  const ScreenId screen = parse_screen(request.screen);
  const Geometry geometry = parse_geometry(request.size, request.scale);
  const std::optional<NamedTime> at = landmark_if_given(request.at);
  const std::optional<NamedTime> since = landmark_if_given(request.since);
  const bool in_window = request.screenshot.empty() && !request.text;
  if (in_window && !request.keys.empty()) throw InvalidInput{"--keys needs --screenshot or --text"};
  refuse_to_overwrite_recording(request.screenshot);

  const Shared<recording::Group> group = group_of(request.targets);
  const auto first = group ? std::optional{recording::first_member(*group, in_window)} : std::nullopt;
  const auto prepare = [=](Scene& scene, const Source& source) {
    if (!in_window) source.wait_until_ready();
    scene.screen = screen;
    if (at) scene.go_to(*at);
    if (since) scene.mark_at(*since);
  };
  const auto start = [&](Application& application) {
    if (first) application.open(group, *first, prepare);
  };

  const std::filesystem::path prefix = std::filesystem::canonical("/proc/self/exe").parent_path().parent_path();
  if (in_window) return run_window(prefix, geometry, start);

  Offscreen offscreen{prefix, geometry};
  start(offscreen.application());
  offscreen.settle();
  offscreen.type(request.keys);
  if (!request.screenshot.empty()) write_png(Offscreen::image(), request.screenshot);
  if (request.text && (std::puts(offscreen.text().c_str()) < 0 || std::fflush(stdout) != 0)) {
    throw SystemError{"cannot write to standard output: " + std::generic_category().message(errno)};
  }
}

int run(int argc, char** argv) {
  Request request;
  CLI::App command{"Shows the memory of a running program or a recording. Press ? in the window for its keys.",
                   "tidemark view"};
  const auto option = [&](const char* name, auto& value, const char* type, const std::string& help) {
    command.add_option(name, value, help)->type_name(type);
  };
  option("target", request.targets, "PID|SOCKET|FILE",
         "What to show; N switches between several. With none, your only run, or a list of programs");
  option("--screen", request.screen, "NAME", "One of " + screen_names());
  option("--at", request.at, "MOMENT", "Where the cursor is: peak, end, or a time such as 1.5s or 250ms");
  option("--since", request.since, "MOMENT", "Where growth is measured from; by default, the start");
  option("--size", request.size, "WxH", "In points; by default 1440x900");
  option("--scale", request.scale, "FACTOR", "Pixels to a point. In a window it multiplies the display's own");
  option("--screenshot", request.screenshot, "F.png", "Write a picture and exit. It needs no display");
  command.add_flag("--text", request.text, "Print the screen's text and exit. It needs no display");
  option("--keys", request.keys, "KEYS", "Type these before the picture or the text is taken");
  // Or `--at "$UNSET"` would quietly show another moment.
  for (const char* name : {"--at", "--since", "--screenshot"}) {
    command.get_option(name)->check([](const std::string& text) { return text.empty() ? "it is empty" : ""; });
  }
  try {
    command.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return command.exit(error) == 0 ? 0 : exit_bad_input;
  }
  view(request);
  return 0;
}

}  // namespace
}  // namespace tidemark::viewer

int main(int argc, char** argv) {
  try {
    return tidemark::viewer::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tidemark view: %s\n", tidemark::error_message(error));
    const bool bad_input = dynamic_cast<const tidemark::InvalidInput*>(&error) != nullptr;
    return bad_input ? tidemark::viewer::exit_bad_input : tidemark::viewer::exit_failure;
  }
}

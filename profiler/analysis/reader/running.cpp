#include <algorithm>
#include <array>
#include <charconv>
#include <fstream>
#include <string>
#include <system_error>

#include <sys/stat.h>
#include <unistd.h>

#include "tidemark/recording/attach.hpp"
#include "tidemark/recording/source.hpp"

#include "analysis/reader/input.hpp"
#include "analysis/reader/runs.hpp"
#include "analysis/reader/sockets.hpp"

namespace tidemark::recording {
namespace {

/// Its start, at least. Empty if the process cannot be seen from here.
std::string command_of_process(std::uint32_t process) {
  std::array<char, 1024> start{};
  std::ifstream arguments{"/proc/" + std::to_string(process) + "/cmdline"};
  std::string command{start.data(), static_cast<std::size_t>(arguments.read(start.data(), start.size()).gcount())};
  command.erase(command.find_last_not_of('\0') + 1);
  std::ranges::replace(command, '\0', ' ');
  return command;
}

}  // namespace

std::filesystem::path socket_of(std::uint32_t process) {
  return socket_folder() / std::to_string(process).append(socket_extension);
}

std::optional<std::uint32_t> parse_process_id(std::string_view text) {
  pid_t process = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), process);
  if (error != std::errc{} || stop != text.data() + text.size() || process <= 0) return std::nullopt;
  return static_cast<std::uint32_t>(process);
}

bool is_own_socket(const std::filesystem::path& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISSOCK(status.st_mode) && status.st_uid == geteuid();
}

std::vector<Running> list_listening() {
  std::vector<Running> running;
  std::error_code error;  // with no folder, nothing is running
  for (const auto& entry : std::filesystem::directory_iterator{socket_folder(), error}) {
    const std::filesystem::path& socket = entry.path();
    const std::optional<std::uint32_t> process = parse_process_id(socket.stem().native());
    if (process && socket.extension() == socket_extension && is_own_socket(socket) && Input::is_listening(socket)) {
      running.push_back({.process = *process, .command = command_of_process(*process), .socket = socket});
    }
  }
  std::ranges::sort(running, {}, &Running::process);
  return running;
}

std::vector<Running> list_running() {
  std::vector<Running> running = list_listening();
  for (const Run& run : list_runs()) {
    for (const Running& member : run.members()) {
      const auto listed = std::ranges::find(running, member.process, &Running::process);
      if (listed != running.end()) *listed = member;
    }
  }
  return running;
}

}  // namespace tidemark::recording

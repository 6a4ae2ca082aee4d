#include "analysis/reader/runs.hpp"

#include <algorithm>
#include <fstream>
#include <sstream>
#include <string>
#include <system_error>
#include <utility>

#include "tidemark/recording/attach.hpp"

#include "analysis/reader/input.hpp"
#include "analysis/reader/sockets.hpp"
#include "base/run_names.hpp"

namespace tidemark::recording {
namespace {

struct ProcessState {
  char letter = '?';
  std::uint32_t parent = 0;
};

ProcessState state_of_process(std::uint32_t process) {
  std::ifstream file{"/proc/" + std::to_string(process) + "/stat"};
  std::string text;
  std::getline(file, text, '\0');
  // The program's name comes before them, and may hold anything.
  std::istringstream fields{text.substr(text.rfind(')') + 1)};
  ProcessState state;
  fields >> state.letter >> state.parent;
  return state;
}

std::filesystem::path entry_in(const Run& run, std::uint32_t process) {
  return run.folder / std::to_string(process).append(run::member_extension);
}

}  // namespace

bool Run::is_running() const {
  const std::filesystem::path socket = folder / run::socket_name;
  return is_own_socket(socket) && Input::is_listening(socket);
}

std::vector<Running> Run::members() const {
  std::vector<Running> members;
  for (Running& program : list_listening()) {
    std::ifstream entry{entry_in(*this, program.process)};
    if (!entry) continue;
    if (std::uint32_t rank = 0; entry >> rank) program.rank = rank;
    program.launcher = launcher;
    members.push_back(std::move(program));
  }
  std::ranges::stable_sort(members, {}, &Running::rank);
  return members;
}

std::vector<Run> list_runs() {
  std::vector<Run> runs;
  std::error_code error;  // with no folder, nothing is running
  for (const std::filesystem::path& folder : std::filesystem::directory_iterator{socket_folder(), error}) {
    const std::string name = folder.stem();
    if (!name.starts_with(run::folder_prefix)) continue;
    const Run run{parse_process_id(name.substr(run::folder_prefix.size())).value_or(0), folder};
    if (run.launcher != 0 && run.is_running()) runs.push_back(run);
  }
  return runs;
}

std::optional<Run> run_of(std::uint32_t process) {
  const std::vector<Run> runs = list_runs();
  // A member whose parent has ended no longer descends from the launcher.
  for (const Run& run : runs) {
    if (std::error_code unknown; std::filesystem::exists(entry_in(run, process), unknown)) return run;
  }
  for (; !runs.empty() && process != 0; process = state_of_process(process).parent) {
    if (const auto run = std::ranges::find(runs, process, &Run::launcher); run != runs.end()) return *run;
  }
  return std::nullopt;
}

bool is_stopped(std::uint32_t process) {
  const char letter = state_of_process(process).letter;
  return letter == 'T' || letter == 't';
}

}  // namespace tidemark::recording

#include "cli/run/run_folder.hpp"

#include <chrono>
#include <cstdlib>
#include <fstream>
#include <string>
#include <system_error>
#include <thread>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tidemark/error.hpp"
#include "tidemark/recording/attach.hpp"
#include "tidemark/units.hpp"

#include "analysis/reader/input.hpp"
#include "analysis/reader/sockets.hpp"
#include "base/run_names.hpp"
#include "base/sockets.hpp"

namespace tidemark::launcher {
namespace {

namespace fs = std::filesystem;

int open_folder(const fs::path& folder) { return open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC); }

/// A launcher locks its folder before it makes the socket, so one that is just starting is safe.
void remove_abandoned(const fs::path& parent) {
  std::error_code ignored;
  for (const fs::path& folder : fs::directory_iterator{parent, ignored}) {
    if (!folder.filename().native().starts_with(run::folder_prefix)) continue;
    if (!recording::is_own_socket(folder / run::socket_name)) continue;
    const int number = open_folder(folder);
    if (number < 0) continue;  // its launcher has just ended
    if (const events::Descriptor lock{number}; flock(lock.get(), LOCK_EX | LOCK_NB) == 0)
      fs::remove_all(folder, ignored);
  }
}

}  // namespace

RunFolder::RunFolder() : socket_{::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)} {
  const fs::path parent = fs::absolute(recording::socket_folder());
  std::string name = parent / fmt::format("{}{}.XXXXXX", run::folder_prefix, getpid());
  try {
    events::prepare_folder(parent);
    remove_abandoned(parent);
    if (mkdtemp(name.data()) == nullptr) throw SystemError{events::last_error()};
    path_ = name;
    // The lock also keeps systemd from clearing the folder out of /tmp during a long job.
    flock(lock_.emplace(open_folder(path_)).get(), LOCK_EX);
    const sockaddr_un address = events::address_of(path_ / run::socket_name);
    events::require_success(bind(socket(), reinterpret_cast<const sockaddr*>(&address), sizeof address));
    events::require_success(listen(socket(), SOMAXCONN));
  } catch (const SystemError& error) {
    remove();
    throw InvalidInput{fmt::format("cannot make a socket in {}: {}. TIDEMARK_SOCKET_FOLDER can name another place",
                                   quote(parent.native()), error.what())};
  }
}

fs::path RunFolder::entry_of(const run::Handshake& member) const {
  return path_ / fmt::format("{}{}", member.process, run::member_extension);
}

void RunFolder::publish(const run::Handshake& member) const {
  // A tool must not find it before it has the rank.
  const fs::path draft = entry_of(member).concat(".draft");
  std::ofstream{draft} << (member.rank ? std::to_string(*member.rank) : "");
  std::error_code ignored;
  fs::rename(draft, entry_of(member), ignored);
}

void RunFolder::unpublish(const run::Handshake& member) const { unlink(entry_of(member).c_str()); }

bool RunFolder::holds(const fs::path& file) const {
  std::error_code unknown;
  return fs::equivalent(file.parent_path(), path_, unknown);
}

void RunFolder::discard(const fs::path& recording) const {
  if (!holds(recording)) return;
  std::error_code ignored;
  // A process that was killed may have left the recording's successor too.
  const fs::path claim = run::claim_of(path_, recording);
  for (const fs::path& file : fs::directory_iterator{path_, ignored}) {
    if (file != claim && file.filename().native().starts_with(recording.filename().native())) unlink(file.c_str());
  }
  unlink(claim.c_str());
}

void RunFolder::remove() const noexcept {
  std::error_code ignored;
  if (!path_.empty()) fs::remove_all(path_, ignored);
}

void clear_up_after(const run::Handshake& member) {
  const fs::path own_socket = recording::socket_of(member.process);
  // A dying process closes its descriptors one by one, and its connection to the launcher may have been the first.
  for (int turn = 0; turn < 100 && recording::is_own_socket(own_socket); ++turn) {
    if (recording::Input::is_listening(own_socket)) {
      std::this_thread::sleep_for(std::chrono::milliseconds{5});
    } else {
      unlink(own_socket.c_str());
    }
  }
}

}  // namespace tidemark::launcher

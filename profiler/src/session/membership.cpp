#include "session/membership.hpp"

#include <cerrno>
#include <exception>
#include <string>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

#include "base/run_names.hpp"
#include "base/sockets.hpp"
#include "base/system.hpp"
#include "metrics/collector.hpp"
#include "session/messages.hpp"

namespace tidemark::run {
namespace {

using events::Descriptor;

/// False if another process of the run has had the name. A lock would not do, as it ends with its holder.
bool claim(const std::filesystem::path& folder, const std::filesystem::path& recording) {
  // After the run, or on another machine, nothing tells which files are its own. So only a new one will do.
  std::error_code unknown;
  const std::filesystem::path token =
      std::filesystem::exists(folder, unknown) ? claim_of(folder, recording) : recording;
  const int number = open(token.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (number < 0 && errno == EEXIST) return false;
  if (number < 0) {
    const std::string cause = events::last_error();
    throw SystemError{fmt::format("cannot make {}: {}", quote(token.native()), cause)};
  }
  close(number);
  return true;
}

bool send_all(const Descriptor& launcher, std::string_view message) {
  while (!message.empty()) {
    const ssize_t sent = TEMP_FAILURE_RETRY(send(launcher.get(), message.data(), message.size(), MSG_NOSIGNAL));
    if (sent < 0) return false;
    message.remove_prefix(static_cast<std::size_t>(sent));
  }
  return true;
}

/// Runs until the launcher closes the connection.
void answer_requests(const Descriptor& launcher) {
  for (char request = 0; TEMP_FAILURE_RETRY(recv(launcher.get(), &request, 1, 0)) == 1;) {
    std::string answer;
    try {
      answer = encode(Collector{}.Collect());
    } catch (const std::exception& error) {
      diagnose(std::string{"a scrape lacks this process's metrics: "} + error.what());
      answer = encode(Metrics{});
    }
    if (!send_all(launcher, answer)) return;
  }
}

}  // namespace

std::shared_ptr<events::RecordingFile> open_recording(const std::filesystem::path& folder,
                                                      const std::filesystem::path& asked,
                                                      std::optional<std::size_t> limit, bool stacks) {
  const std::optional<Rank> rank = rank_from_environment();
  try {
    for (std::size_t attempt = 1;; ++attempt) {
      const std::filesystem::path name = recording_name(asked, rank, attempt);
      if (!claim(folder, name)) continue;
      try {
        return std::make_shared<events::RecordingFile>(name, limit, stacks);
      } catch (const InvalidInput&) {
        // If nothing is in the way, another name would fare no better.
        if (std::error_code unknown; !std::filesystem::exists(name, unknown)) throw;
      }
    }
  } catch (const Error& error) {
    diagnose(fmt::format("process {} is not recorded: {}", getpid(), error.what()));
    return nullptr;
  }
}

void join(const std::filesystem::path& folder, const std::filesystem::path& recording) {
  try {
    // Connecting would block if the launcher were stopped with its queue full.
    const auto launcher = std::make_shared<Descriptor>(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    const sockaddr_un address = events::address_of(folder / socket_name);
    events::require_success(connect(launcher->get(), reinterpret_cast<const sockaddr*>(&address), sizeof address));
    events::require_success(fcntl(launcher->get(), F_SETFL, 0));
    const Handshake handshake{static_cast<std::uint32_t>(getpid()), noted_rank(), recording};
    if (!send_all(*launcher, encode(handshake))) throw SystemError{events::last_error()};
    events::start_thread("tidemark-run", [launcher] { answer_requests(*launcher); });
  } catch (const Error& error) {
    // With no folder, there is no launcher here to reach.
    if (std::error_code unknown; !std::filesystem::exists(folder, unknown)) return;
    diagnose(fmt::format("process {} cannot reach `tidemark run`: {}", getpid(), error.what()));
  }
}

}  // namespace tidemark::run

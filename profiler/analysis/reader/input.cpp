#include "analysis/reader/input.hpp"

#include <cerrno>
#include <csignal>
#include <system_error>

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "tidemark/error.hpp"
#include "tidemark/recording/attach.hpp"
#include "tidemark/units.hpp"

#include "analysis/reader/runs.hpp"
#include "analysis/reader/sockets.hpp"

namespace tidemark::recording {
namespace {

[[noreturn]] void fail_with(int error) { throw InvalidInput{std::generic_category().message(error)}; }

/// 0, or the error.
int connect_to(int descriptor, const std::filesystem::path& socket) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (socket.native().size() >= sizeof address.sun_path) return ENAMETOOLONG;
  socket.native().copy(address.sun_path, sizeof address.sun_path);
  return connect(descriptor, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ? 0 : errno;
}

/// False if the time has run out.
bool wait_for_bytes(int descriptor, int milliseconds) {
  pollfd watched{.fd = descriptor, .events = POLLIN};
  return TEMP_FAILURE_RETRY(poll(&watched, 1, milliseconds)) != 0;
}

std::filesystem::path socket_of_only_member(const Run& run) {
  const std::vector<Running> members = run.members();
  if (members.size() == 1) return members.front().socket;
  if (members.empty()) throw InvalidInput{"no process of that run is using CUDA"};
  std::string message = "that run has several processes, so name one:";
  for (const Running& member : members) {
    message += fmt::format("\n  {}{}", member.process, member.rank ? fmt::format(", rank {}", *member.rank) : "");
  }
  throw InvalidInput{message};
}

std::filesystem::path socket_of_process(std::uint32_t process) {
  std::filesystem::path socket = socket_of(process);
  if (is_own_socket(socket)) return socket;
  if (const std::optional<Run> run = run_of(process)) return socket_of_only_member(*run);
  if (kill(static_cast<pid_t>(process), 0) == 0) {
    throw InvalidInput{
        fmt::format("that process does not allow attaching. Start it with TIDEMARK_ATTACH=on, and it "
                    "will put a socket in {}",
                    printable(socket_folder().native()))};
  }
  throw InvalidInput{errno == EPERM ? "that process is another user's" : "there is no such process or file"};
}

}  // namespace

struct Input::Located {
  std::filesystem::path path;
  std::optional<std::uint64_t> file_size;  ///< nothing for a socket
};

Input::Located Input::locate(std::string_view target) {
  const std::filesystem::path path{target};
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) {
    const int error = errno;
    const std::optional<std::uint32_t> process = parse_process_id(target);
    if (!process) fail_with(error);
    return {.path = socket_of_process(*process)};
  }
  if (S_ISSOCK(status.st_mode)) return {.path = path};
  if (S_ISDIR(status.st_mode)) throw InvalidInput{"it is a folder, not a recording"};
  if (!S_ISREG(status.st_mode)) throw InvalidInput{"it is neither a regular file nor a socket"};
  return {.path = path, .file_size = static_cast<std::uint64_t>(status.st_size)};
}

Input::Input(std::string_view target) : Input{locate(target)} {}

// Nothing here blocks, not even for a program that has stopped taking connections.
Input::Input(const Located& place)
    : descriptor_{place.file_size ? open(place.path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                                  : socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)},
      file_size_{place.file_size} {
  const int error = is_file() ? 0 : connect_to(descriptor_.get(), place.path);
  if (error == ECONNREFUSED) throw InvalidInput{"nothing listens on the socket: the program that made it has gone"};
  if (error == EAGAIN) throw InvalidInput{"the program is taking no more connections"};
  if (error != 0) fail_with(error);
}

bool Input::is_listening(const std::filesystem::path& socket) {
  // Connecting with the wrong type fails either way, but differently if a socket is bound there.
  const events::Descriptor probe{::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  return connect_to(probe.get(), socket) == EPROTOTYPE;
}

void Input::await_answer() const {
  if (!wait_for_bytes(descriptor_.get(), std::chrono::milliseconds{timeout}.count())) {
    throw InvalidInput{fmt::format("the program has not answered in {} s; it may be stopped", timeout.count())};
  }
}

std::string_view Input::read(std::span<char> buffer) const {
  for (;;) {
    const ssize_t count = ::read(descriptor_.get(), buffer.data(), buffer.size());
    if (count >= 0) return {buffer.data(), static_cast<std::size_t>(count)};
    if (errno == ECONNRESET) return {};
    if (errno != EAGAIN && errno != EINTR) fail_with(errno);
    wait_for_bytes(descriptor_.get(), -1);
  }
}

std::string Input::read_at(std::uint64_t offset, std::size_t count) const {
  std::string bytes(count, '\0');
  const ssize_t got = TEMP_FAILURE_RETRY(pread(descriptor_.get(), bytes.data(), count, static_cast<off_t>(offset)));
  bytes.resize(got > 0 ? static_cast<std::size_t>(got) : 0);
  return bytes;
}

void Input::send(std::string_view bytes) const noexcept {
  ::send(descriptor_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

void Input::hang_up() const noexcept {
  if (!is_file()) shutdown(descriptor_.get(), SHUT_RDWR);
}

}  // namespace tidemark::recording

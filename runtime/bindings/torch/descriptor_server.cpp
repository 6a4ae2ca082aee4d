#include "bindings/torch/descriptor_server.hpp"

#include <cerrno>
#include <chrono>
#include <cstring>
#include <exception>
#include <list>
#include <memory>
#include <mutex>
#include <random>
#include <string>
#include <string_view>
#include <thread>
#include <utility>

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "tidemark/error.hpp"
#include "tidemark/fork.hpp"
#include "tidemark/posix.hpp"

namespace tidemark::pytorch {
namespace {

using events::Descriptor;
using events::require_success;

/// How long one asker may hold up the others.
constexpr std::chrono::seconds asker_timeout{30};

/// Each comes with a descriptor, except the last, which has no bytes.
struct Reply {
  std::uint64_t bytes = 0;
  std::array<char, 248> error{};
};

int make_socket() { return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0); }

void set_timeout(int socket, std::chrono::microseconds timeout) {
  const timeval time{.tv_sec = timeout.count() / std::micro::den, .tv_usec = timeout.count() % std::micro::den};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    require_success(setsockopt(socket, SOL_SOCKET, option, &time, sizeof time));
}

struct SocketName {
  explicit SocketName(const Ticket& ticket) {
    ticket.socket().string().copy(address.sun_path, sizeof address.sun_path - 1);
  }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }

  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
};

struct RemovedAtExit {
  ~RemovedAtExit() {
    if (owner.is_current()) unlink(path.c_str());
  }

  std::filesystem::path path;
  BirthProcess owner;
};

void remove_at_exit(std::filesystem::path path) {
  static std::mutex mutex;
  static std::list<RemovedAtExit> files;
  const std::scoped_lock lock{mutex};
  files.emplace_back().path = std::move(path);
}

/// A reply with room for one descriptor.
struct Message {
  Reply reply;
  iovec part{&reply, sizeof reply};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{nullptr, 0, &part, 1, control.data(), control.size(), 0};
};

void send_reply(int socket, const Reply& reply, int descriptor = -1) {
  Message message{reply};
  if (descriptor < 0) {
    message.header.msg_controllen = 0;
  } else {
    auto& rights = *reinterpret_cast<cmsghdr*>(message.control.data());
    rights.cmsg_len = CMSG_LEN(sizeof descriptor);
    rights.cmsg_level = SOL_SOCKET;
    rights.cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(&rights), &descriptor, sizeof descriptor);
  }
  require_success(TEMP_FAILURE_RETRY(sendmsg(socket, &message.header, MSG_NOSIGNAL)));
}

void answer(int asker, const Ticket& own, const DescriptorSource& source) {
  set_timeout(asker, asker_timeout);
  Ticket ticket;
  if (recv(asker, &ticket, sizeof ticket, 0) != sizeof ticket || ticket.secret != own.secret) return;
  Reply last;
  try {
    source(ticket.key, [&](int descriptor, std::size_t bytes) { send_reply(asker, {bytes}, descriptor); });
  } catch (const std::exception& error) {
    std::string_view{error.what()}.copy(last.error.data(), last.error.size() - 1);
  }
  send_reply(asker, last);
}

std::uint64_t random_word() {
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>{}(source);
}

}  // namespace

std::filesystem::path Ticket::socket() const { return fmt::format("/dev/shm/tidemark-pages-{:016x}", server); }

Ticket serve_descriptors(DescriptorSource source) {
  const Ticket ticket{random_word(), {random_word(), random_word()}};
  const auto listener = std::make_shared<Descriptor>(make_socket());
  require_success(bind(listener->get(), SocketName{ticket}.get(), sizeof(sockaddr_un)));
  remove_at_exit(ticket.socket());
  require_success(chmod(ticket.socket().c_str(), S_IRUSR | S_IWUSR));
  require_success(listen(listener->get(), SOMAXCONN));
  events::start_thread("tidemark-share", [listener, ticket, source = std::move(source)] {
    for (;;) {
      try {
        const Descriptor asker{accept4(listener->get(), nullptr, nullptr, SOCK_CLOEXEC)};
        answer(asker.get(), ticket, source);
      } catch (const SystemError&) {
        // The asker has gone, or the process is out of descriptors for now.
        std::this_thread::sleep_for(std::chrono::milliseconds{10});
      }
    }
  });
  return ticket;
}

void fetch_descriptors(const Ticket& ticket, const DescriptorSink& receive, std::chrono::microseconds timeout) {
  const Descriptor server{make_socket()};
  set_timeout(server.get(), timeout);
  if (TEMP_FAILURE_RETRY(connect(server.get(), SocketName{ticket}.get(), sizeof(sockaddr_un))) != 0) {
    throw SystemError{fmt::format("the sender has exited, or is out of reach ({})", events::last_error())};
  }
  require_success(TEMP_FAILURE_RETRY(send(server.get(), &ticket, sizeof ticket, MSG_NOSIGNAL)));
  for (;;) {
    Message message;
    const ssize_t size = TEMP_FAILURE_RETRY(recvmsg(server.get(), &message.header, MSG_CMSG_CLOEXEC));
    if (size < 0 && errno == EAGAIN) throw SystemError{"the sender does not answer"};
    if (size != sizeof message.reply) throw SystemError{"the sender hung up"};
    message.reply.error.back() = '\0';
    if (message.reply.error.front() != '\0') throw SystemError{message.reply.error.data()};
    if (message.reply.bytes == 0) return;

    const cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
    if (rights == nullptr) throw SystemError{"this process has too many open files"};
    int number = 0;
    std::memcpy(&number, CMSG_DATA(rights), sizeof number);
    receive(Descriptor{number}.get(), message.reply.bytes);
  }
}

}  // namespace tidemark::pytorch

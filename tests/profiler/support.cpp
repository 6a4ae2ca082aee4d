#include "support.hpp"

#include <array>
#include <cstdio>

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

namespace tidemark::test {

void in_child(const std::function<void()>& body) {
  std::fflush(nullptr);
  const pid_t child = fork();
  ASSERT_NE(child, -1);
  if (child == 0) {
    alarm(120);
    EXPECT_NO_THROW(body());
    std::fflush(nullptr);
    _exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0) << "the child failed";
}

CallStats stats_of(std::string_view call) {
  for (const CallStats& stats : call_stats()) {
    if (stats.name == call) return stats;
  }
  return {};
}

std::optional<double> sample(const std::string& exposition, const std::string& series) {
  const std::string start = '\n' + series + ' ';
  const std::size_t at = exposition.find(start);
  if (at == std::string::npos) return std::nullopt;
  return std::stod(exposition.substr(at + start.size()));
}

std::uint16_t port_of(const std::string& address) {
  return static_cast<std::uint16_t>(std::stoi(address.substr(address.rfind(':') + 1)));
}

Listener::Listener() : socket_{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)} {
  sockaddr_in name{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof name;
  EXPECT_EQ(bind(socket_, reinterpret_cast<const sockaddr*>(&name), size), 0);
  EXPECT_EQ(listen(socket_, 1), 0);
  EXPECT_EQ(getsockname(socket_, reinterpret_cast<sockaddr*>(&name), &size), 0);
  port_ = ntohs(name.sin_port);
}

Listener::~Listener() { close(socket_); }

std::optional<std::string> http_get(std::uint16_t port, const std::string& path) {
  const int connection = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const sockaddr_in server{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  std::string reply;
  if (connect(connection, reinterpret_cast<const sockaddr*>(&server), sizeof server) == 0) {
    const std::string request = "GET " + path + " HTTP/1.0\r\n\r\n";
    send(connection, request.data(), request.size(), MSG_NOSIGNAL);
    std::array<char, 4096> buffer{};
    for (ssize_t size = 0; (size = read(connection, buffer.data(), buffer.size())) > 0;) {
      reply.append(buffer.data(), static_cast<std::size_t>(size));
    }
  }
  close(connection);

  constexpr std::string_view end_of_header = "\r\n\r\n";
  const std::size_t at = reply.find(end_of_header);
  if (at == std::string::npos) return std::nullopt;
  return reply.substr(at + end_of_header.size());
}

}  // namespace tidemark::test

#include "support.hpp"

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

const std::vector<std::string>& collect_diagnostics() {
  static std::vector<std::string> messages;
  set_diagnostic_handler([](std::string_view message) { messages.emplace_back(message); });
  return messages;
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

Listener::Listener() : socket_{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)} {
  sockaddr_in name{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof name;
  EXPECT_EQ(bind(socket_, reinterpret_cast<const sockaddr*>(&name), size), 0);
  EXPECT_EQ(listen(socket_, 1), 0);
  EXPECT_EQ(getsockname(socket_, reinterpret_cast<sockaddr*>(&name), &size), 0);
  port_ = ntohs(name.sin_port);
}

Listener::~Listener() { close(socket_); }

}  // namespace tidemark::test

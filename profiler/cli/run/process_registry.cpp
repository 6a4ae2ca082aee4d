#include "cli/run/process_registry.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <exception>
#include <utility>
#include <vector>

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

namespace tidemark::launcher {
namespace {

/// A process sends its handshake as soon as it has connected. Connections that stay silent must not use up the
/// launcher's descriptors.
constexpr std::ptrdiff_t max_silent_connections = 256;
constexpr std::size_t accepts_per_round = 64;

}  // namespace

ProcessRegistry::ProcessRegistry(const RunFolder& folder, ExitCallback exit_callback)
    : folder_{folder},
      exit_callback_{std::move(exit_callback)},
      wake_{eventfd(0, EFD_CLOEXEC)},
      thread_{[this](const std::stop_token& stop) { listen(stop); }} {}

void ProcessRegistry::close() {
  thread_ = {};
  const std::scoped_lock lock{mutex_};
  // Each round frees descriptors, so that more of the waiting connections can be accepted.
  do {
    while (serve_connections()) {
    }
    for (const Member& member : members_) notify_exit(member, false);
  } while (!std::exchange(members_, {}).empty() && is_short_of_descriptors_);
  answered_.notify_all();
}

run::Metrics ProcessRegistry::Collect() const {
  std::unique_lock lock{mutex_};
  const Clock::time_point now = Clock::now();
  for (Member& member : members_) {
    if (!member.handshake || member.answer_due) continue;
    send(member.connection.get(), "?", 1, MSG_NOSIGNAL);
    member.answer_due = now + timeout;
  }
  const auto is_awaited = [&](const Member& member) {
    return member.answer_due > now && member.answer_due <= now + timeout;
  };
  answered_.wait_until(lock, now + timeout, [&] { return std::ranges::none_of(members_, is_awaited); });

  std::vector<ProcessMetrics> shares;
  for (const Member& member : members_) {
    if (!member.handshake) continue;
    // Another scrape may have asked again since.
    shares.emplace_back(member.share).is_up = !member.answer_due || member.answer_due > now + timeout;
  }
  lock.unlock();
  std::ranges::sort(shares, {}, [](const ProcessMetrics& share) { return std::pair{share.rank, share.ordinal}; });
  return merge(shares);
}

void ProcessRegistry::listen(const std::stop_token& stop) {
  const std::stop_callback wake{stop, [this] { eventfd_write(wake_.get(), 1); }};
  while (!stop.stop_requested()) {
    poll_connections();
    const std::scoped_lock lock{mutex_};
    serve_connections();
    answered_.notify_all();
  }
}

void ProcessRegistry::poll_connections() {
  // With no descriptor to spare, a waiting connection would make poll return at once, for ever. So the listening socket
  // is left out until another connection has activity, or a second has passed.
  std::vector<pollfd> interests{{wake_.get(), POLLIN}, {is_short_of_descriptors_ ? -1 : folder_.socket(), POLLIN}};
  for (const Member& member : members_) interests.push_back({member.connection.get(), POLLIN});
  poll(interests.data(), interests.size(), is_short_of_descriptors_ ? 1000 : -1);
}

bool ProcessRegistry::serve_connections() {
  const bool may_have_more = accept_connections();
  // In order of arrival, so that a process that has exited frees its ordinal before its successor takes one.
  for (auto member = members_.begin(); member != members_.end();) {
    if (receive_from(*member)) {
      ++member;
    } else {
      notify_exit(*member, true);
      member = members_.erase(member);
    }
  }
  drop_silent_connections();
  return may_have_more;
}

bool ProcessRegistry::accept_connections() {
  for (std::size_t count = 0; count < accepts_per_round; ++count) {
    const int number = accept4(folder_.socket(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
    is_short_of_descriptors_ = number < 0 && errno != EAGAIN;
    if (number < 0) return false;
    members_.emplace_back(number);
  }
  return true;
}

void ProcessRegistry::drop_silent_connections() {
  const auto is_silent = [](const Member& member) { return !member.handshake; };
  for (auto count = std::ranges::count_if(members_, is_silent); count > max_silent_connections; --count) {
    members_.erase(std::ranges::find_if(members_, is_silent));
  }
}

bool ProcessRegistry::receive_from(Member& member) {
  std::array<char, 16_KiB> bytes{};
  try {
    for (ssize_t count = 0; (count = recv(member.connection.get(), bytes.data(), bytes.size(), 0)) != 0;) {
      if (count < 0) return errno == EAGAIN;
      member.received.append(bytes.data(), static_cast<std::size_t>(count));
      while (const std::optional<std::string> message = run::take_message(member.received)) {
        if (member.handshake) {
          member.share.metrics = std::make_shared<run::Metrics>(run::decode_metrics(*message));
          member.answer_due.reset();
        } else {
          register_process(member, run::decode_handshake(*message));
        }
      }
    }
  } catch (const std::exception& error) {
    diagnose(std::string{"a process is left out of the run: "} + error.what());
  }
  return false;
}

void ProcessRegistry::register_process(Member& member, run::Handshake handshake) {
  ProcessMetrics share{.process = handshake.process, .rank = handshake.rank, .ordinal = 1};
  const auto has_place = [&](const Member& other) {
    return other.share.rank == share.rank && other.share.ordinal == share.ordinal;
  };
  while (std::ranges::any_of(members_, has_place)) ++share.ordinal;
  member.share = std::move(share);
  folder_.publish(member.handshake.emplace(std::move(handshake)));
}

void ProcessRegistry::notify_exit(const Member& member, bool has_ended) {
  if (!member.handshake) return;
  folder_.unpublish(*member.handshake);
  exit_callback_(*member.handshake, has_ended);
}

}  // namespace tidemark::launcher

#pragma once

#include <cstdint>
#include <stop_token>
#include <string>

#include "e2e/soak/tally.hpp"
#include "e2e/soak/watchdog.hpp"

// Those who come and go while the workers run. Each makes at least one visit, and then more until it is told to stop.
namespace tidemark::soak {

/// Scrapes that port of loopback over HTTP, and audits what it gets.
void keep_scraping(std::uint16_t port, Tally& tally, Watchdog::Task& task, const std::stop_token& stop);

/// Attaches `tidemark top` and `tidemark view` in turn. Some finish, some are killed, and some are stopped first.
class Viewers {
 public:
  Viewers(std::string socket, Tally& tally) : socket_{std::move(socket)}, tally_{tally} {}

  void keep_visiting(Watchdog::Task& task, const std::stop_token& stop);

 private:
  void look(bool in_pictures);
  void die(bool stopped_first);

  std::string socket_;
  Tally& tally_;
  unsigned visits_ = 0;
};

}  // namespace tidemark::soak

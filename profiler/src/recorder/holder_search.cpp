#include "tidemark/events/holder_search.hpp"

#include <atomic>
#include <exception>
#include <string>

#include "tidemark/error.hpp"
#include "tidemark/events.hpp"
#include "tidemark/events/annotations.hpp"

#include "base/system.hpp"

namespace tidemark::events {
namespace {

constinit std::atomic<const HolderSearch*> holder_search{nullptr};

void answer_holders_request() {
  const HolderSearch* search = holder_search.load();
  if (search == nullptr || !search->on_request()) report_holders(recording::HoldersFound::Occasion::request, {});
}

}  // namespace

void set_holder_search(const HolderSearch& search) noexcept { holder_search = &search; }

void request_holders() noexcept {
  try {
    start_thread("tidemark-ask", answer_holders_request);
  } catch (const std::exception& error) {
    diagnose(std::string{"there was no search for holders: "} + error.what());
  }
}

}  // namespace tidemark::events

#include "recorder/dispatcher.hpp"

#include <algorithm>
#include <utility>

#include <poll.h>

namespace tidemark::events {
namespace {

/// How long shutdown waits for slow viewers to read their backlog.
constexpr std::chrono::milliseconds parting_time{100};
/// The poll timeout when no pipeline is running. Only a paused listener needs the wake-up.
constexpr std::chrono::milliseconds idle_round{1000};
/// A viewer that has been behind for this long may be disconnected to make room for a new one.
constexpr std::chrono::seconds stall_time{1};

}  // namespace

void Dispatcher::attach(std::shared_ptr<Output> output) {
  if (!pipeline_) pipeline_.emplace(queues_, sampler_, progress_);
  pipeline_->add(std::move(output));
}

void Dispatcher::add(std::shared_ptr<Output> file) {
  attach(files_.emplace_back(std::move(file)));
  work();
}

void Dispatcher::finish(Output& file) {
  if (pipeline_) pipeline_->finish(file);
  file.close();
  work();
}

void Dispatcher::listen(std::shared_ptr<Listener> listener) {
  listener_ = std::move(listener);
  if (listener_ != nullptr || !pipeline_) return;

  for (const auto& viewer : viewers_) pipeline_->finish(*viewer);
  const auto deadline = std::chrono::steady_clock::now() + parting_time;
  while (std::ranges::any_of(viewers_, &ViewerConnection::has_backlog) && std::chrono::steady_clock::now() < deadline) {
    serve_sockets(-1, round);
  }
  for (const auto& viewer : viewers_) viewer->close();
  work();
}

void Dispatcher::flush() {
  if (pipeline_) pipeline_->flush();
}

void Dispatcher::with_encoder(const std::function<void(EventEncoder&)>& work) {
  if (!pipeline_) return;
  pipeline_->work();
  work(pipeline_->encoder());
  pipeline_->flush();
}

void Dispatcher::finish_all() {
  while (!files_.empty()) finish(*std::shared_ptr{files_.back()});
  listen(nullptr);
}

void Dispatcher::abandon() noexcept {
  pipeline_.reset();
  listener_.reset();
  viewers_.clear();
  files_.clear();
}

void Dispatcher::run_round(const Descriptor& wake) {
  serve_sockets(wake.get(), pipeline_ ? round : idle_round);
  work();
}

void Dispatcher::serve_sockets(int wake, std::chrono::milliseconds timeout) {
  std::vector<pollfd> interests;
  interests.reserve(viewers_.size() + 2);
  for (const auto& viewer : viewers_) interests.push_back(viewer->interest());
  interests.push_back({.fd = wake, .events = POLLIN});
  if (listener_ != nullptr) interests.push_back(listener_->interest());
  poll(interests.data(), interests.size(), static_cast<int>(timeout.count()));

  for (std::size_t i = 0; i < viewers_.size(); ++i) viewers_[i]->handle(interests[i]);
  if (listener_ == nullptr || interests.back().revents == 0) return;
  std::shared_ptr<ViewerConnection> viewer = listener_->accept();
  if (viewer == nullptr || !make_room_for_viewer()) return;
  // Send the header first. That fails if the peer connected only to check that this process is alive.
  viewer->handle({});
  if (!viewer->is_closed()) attach(viewers_.emplace_back(std::move(viewer)));
}

bool Dispatcher::make_room_for_viewer() {
  if (viewers_.size() < max_viewers) return true;
  const auto slowest = std::ranges::min_element(viewers_, {}, &ViewerConnection::caught_up_at);
  if ((*slowest)->caught_up_at() > std::chrono::steady_clock::now() - stall_time) {
    viewers_full_.send(max_viewers, "viewers", "further ones are turned away until one leaves");
    return false;
  }
  (*slowest)->close();
  viewers_.erase(slowest);
  return true;
}

void Dispatcher::work() {
  if (pipeline_) pipeline_->work();
  std::erase_if(viewers_, [](const auto& viewer) { return viewer->is_closed(); });
  std::erase_if(files_, [](const auto& file) { return file->is_closed(); });
  if (viewers_.empty() && files_.empty()) pipeline_.reset();
}

}  // namespace tidemark::events

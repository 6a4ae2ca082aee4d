#include "recorder/sources.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/locks.hpp"

namespace tidemark::events {
namespace {

auto& all_providers = *new std::vector<std::shared_ptr<SnapshotProvider>>;  // guarded by table_mutex
constinit std::atomic<std::uint32_t> source_count = 0;

}  // namespace

std::uint32_t Source::new_id() noexcept { return source_count++; }

std::vector<std::shared_ptr<SnapshotProvider>> Source::providers() {
  std::vector<std::shared_ptr<SnapshotProvider>> own;
  const std::scoped_lock lock{table_mutex};
  std::ranges::copy_if(all_providers, std::back_inserter(own), [](const auto& one) { return one->birth.is_current(); });
  return own;
}

Source::Source(std::shared_ptr<SnapshotProvider> provider) : provider_{std::move(provider)} {
  const std::scoped_lock lock{table_mutex};
  all_providers.push_back(provider_);
}

Source::~Source() {
  if (is_inherited()) return;  // a snapshot may have held the mutex at the fork
  {
    const std::scoped_lock lock{table_mutex};
    std::erase(all_providers, provider_);
  }
  const std::scoped_lock lock{provider_->mutex};
  provider_->heap = nullptr;
  provider_->buffers = nullptr;
  provider_->catch_up = nullptr;
}

}  // namespace tidemark::events

#include "recorder/sources.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/locks.hpp"

namespace tidemark::events {
namespace {

auto& all_witnesses = *new std::vector<std::shared_ptr<Witness>>;  // guarded by table_mutex
constinit std::atomic<std::uint32_t> source_count = 0;

}  // namespace

std::uint32_t Source::new_id() noexcept { return source_count++; }

std::vector<std::shared_ptr<Witness>> Source::witnesses() {
  std::vector<std::shared_ptr<Witness>> own;
  const std::scoped_lock lock{table_mutex};
  std::ranges::copy_if(all_witnesses, std::back_inserter(own), [](const auto& one) { return one->birth.is_current(); });
  return own;
}

Source::Source(std::shared_ptr<Witness> witness) : witness_{std::move(witness)} {
  const std::scoped_lock lock{table_mutex};
  all_witnesses.push_back(witness_);
}

Source::~Source() {
  if (is_inherited()) return;  // a snapshot may have held the mutex at the fork
  {
    const std::scoped_lock lock{table_mutex};
    std::erase(all_witnesses, witness_);
  }
  const std::scoped_lock lock{witness_->mutex};
  witness_->heap = nullptr;
  witness_->buffers = nullptr;
}

}  // namespace tidemark::events

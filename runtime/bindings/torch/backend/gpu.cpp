#include "bindings/torch/backend/gpu.hpp"

#include <algorithm>
#include <string>

#include <fmt/format.h>

#include "tidemark/environment.hpp"
#include "tidemark/saturating.hpp"

#include "bindings/torch/backend/offloading.hpp"
#include "bindings/torch/backend/snapshots.hpp"

namespace tidemark::pytorch {
namespace {

constexpr abi::Symbol<int(std::size_t*, int)> driver_total_memory{"cuDeviceTotalMem_v2"};

std::size_t share_of(double fraction, std::size_t whole) {
  return static_cast<std::size_t>(fraction * static_cast<double>(whole));
}

double fraction_of(std::size_t part, std::size_t whole) {
  return std::min(static_cast<double>(part) / static_cast<double>(whole), 1.0);
}

}  // namespace

std::string name_of_gpu(int index) { return fmt::format("cuda:{}", index); }

tidemark_runtime* open_shared_runtime(int index, const char* limit) {
  const std::string device = name_of_gpu(index);
  const tidemark_runtime_options options{.struct_size = sizeof options, .device = device.c_str(), .limit = limit};
  tidemark_runtime* runtime = nullptr;
  return tidemark_runtime_shared(&options, &runtime) == TIDEMARK_OK ? runtime : nullptr;
}

/// It makes no context, as opening the device would.
std::size_t Gpu::capacity() const {
  std::size_t bytes = 0;
  if (const int status = find_symbol(driver_total_memory, "libcuda.so.1")(&bytes, index); status != 0) {
    throw SystemError{fmt::format("cuDeviceTotalMem failed with error {}", status)};
  }
  return bytes;
}

[[gnu::noinline]] TensorMemory& Gpu::open(std::optional<std::size_t> limit) {
  // Until the runtime is open, this is the setting per_process_memory_fraction.
  const double configured = torch_[abi::get_memory_fraction](torch_.allocator, index);
  const std::scoped_lock lock{mutex_};
  if (owned_ != nullptr) return *owned_;
  native_fraction_ = configured;
  if (!limit && configured < 1) limit = share_of(configured, capacity());

  // A limit that is given from the start also sizes the address range, and is the one that recordings show.
  tidemark_runtime* runtime = limit ? open_shared_runtime(index, std::to_string(*limit).c_str()) : nullptr;
  if (runtime == nullptr) runtime = open_shared_runtime(index, nullptr);
  if (runtime == nullptr)
    throw InvalidInput{fmt::format("Tidemark cannot allocate on {}: {}", name_of_gpu(index), tidemark_last_error())};

  owned_ = std::make_unique<TensorMemory>(from_c(runtime));
  if (limit) owned_->pool().force_limit(*limit);
  owned_->pool().set_outside(native_usage_.totals());
  if (find_saved_tensors() != nullptr && owned_->runtime().stats().residency.overflow_limit != 0) {
    offloader_ = std::make_unique<Offloader>(index, *owned_, *find_saved_tensors());
  }
  memory_.store(owned_.get(), std::memory_order_release);
  return *owned_;
}

TensorMemory* Gpu::memory_in_use() {
  if (TensorMemory* open_already = find_memory()) return open_already->is_inherited() ? nullptr : open_already;
  for (std::size_t place = 0; tidemark_runtime* runtime = tidemark_runtime_shared_at(place); ++place) {
    if (from_c(runtime).device().info().name == name_of_gpu(index)) return &memory();
  }
  return nullptr;
}

detail::PoolFigures Gpu::figures() {
  const TensorMemory* in_use = memory_in_use();
  return in_use != nullptr ? in_use->pool().figures() : detail::PoolFigures{};
}

double Gpu::memory_fraction() {
  if (memory_in_use() != nullptr) return fraction_of(figures().limit, capacity());
  if (const double configured = torch_[abi::get_memory_fraction](torch_.allocator, index); configured < 1)
    return configured;
  const std::optional<Limit> limit = from_environment("TIDEMARK_LIMIT", Limit::parse);
  return limit ? fraction_of(limit->of(capacity()), capacity()) : 1;
}

void Gpu::set_memory_fraction(double fraction) {
  const std::size_t limit = share_of(fraction, capacity());
  const TensorMemory& opened = open(limit);
  const detail::PoolFigures before = opened.pool().figures();
  opened.pool().force_limit(limit);
  if (before.joint_reserved() > limit) note_trim(opened, before);
  native_fraction_ = -1;
  limit_native_allocator();
}

void Gpu::limit_native_allocator() {
  const std::size_t whole = memory().runtime().device().info().capacity;
  const PoolStats pool = memory().runtime().stats();
  const std::size_t room = sub_sat(pool.limit, pool.resident());
  // PyTorch rounds the product down.
  const double fraction = pool.limit < whole ? fraction_of(room + 1, whole) : 1;
  if (native_fraction_.exchange(fraction) != fraction)
    torch_[abi::set_memory_fraction](torch_.allocator, fraction, index);
}

void Gpu::follow_native(const abi::TraceEntry& entry) {
  const std::scoped_lock lock{mutex_};
  if (native_usage_.follow(entry) && owned_ != nullptr) owned_->pool().set_outside(native_usage_.totals());
}

std::size_t Gpu::trim() {
  TensorMemory* in_use = memory_in_use();
  if (in_use == nullptr) return 0;
  const detail::PoolFigures before = in_use->pool().figures();
  const std::size_t bytes = in_use->empty_cache();
  note_trim(*in_use, before);
  return bytes;
}

void Gpu::note_trim(const TensorMemory& memory, const detail::PoolFigures& before) {
  statistics.count_trim(before, memory.pool().figures());
  report_trim(*this);
}

void Gpu::set_use_on_oom(abi::PoolId pool, bool use) {
  const std::scoped_lock lock{mutex_};
  std::erase(pools_for_oom_, pool);
  if (use) pools_for_oom_.push_back(pool);
}

bool Gpu::has_pool_for_oom(std::size_t bytes) {
  const std::scoped_lock lock{mutex_};
  return std::ranges::any_of(pools_for_oom_, [&](abi::PoolId pool) { return native_usage_.unused_in(pool) >= bytes; });
}

}  // namespace tidemark::pytorch

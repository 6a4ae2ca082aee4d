#include "e2e/soak/patterns.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <thread>

#include "e2e/soak/require.hpp"

#if TIDEMARK_CUDA
#include "tidemark/cuda.hpp"

#include "runtime/allocator/kernels.hpp"
#endif

namespace tidemark::soak {
namespace {

constexpr std::array subject_names{"raw blocks", "raw blocks of the host's", "buffers", "workspaces"};

/// The host works a stretch at a time with memcpy and memcmp, which stay quick under a sanitizer.
using Stretch = std::array<std::uint32_t, 1024>;

[[gnu::no_sanitize("address", "thread", "undefined")]] void generate(std::uint32_t* stretch, std::uint32_t first) {
  for (std::uint32_t i = 0; i < std::tuple_size_v<Stretch>; ++i) stretch[i] = first + i * 2654435761U;
}

template <class Word>
void for_each_stretch(std::span<Word> words, Patterns::Seed seed, auto visit) {
  Stretch expected;
  for (std::size_t at = 0; at < words.size(); at += expected.size()) {
    generate(expected.data(), Patterns::word(at, seed));
    visit(words.subspan(at, std::min(expected.size(), words.size() - at)), expected);
  }
}

}  // namespace

Patterns::Patterns(Device& device, Tally& tally)
    : device_{device},
      tally_{tally},
      on_gpu_{device.info().name.starts_with("cuda")},
      mismatches_{reinterpret_cast<Counter*>(device.allocate(MemoryKind::pinned, 4_KiB)), subject_names.size()} {
  std::ranges::fill(mismatches_, 0);
}

Patterns::~Patterns() { device_.free(MemoryKind::pinned, reinterpret_cast<std::byte*>(mismatches_.data())); }

void Patterns::write(void* start, std::size_t bytes, Seed seed, Place place) const {
  const auto work = [=] {
    for_each_stretch(
        std::span{static_cast<std::uint32_t*>(start), bytes / 4}, seed,
        [](auto words, const Stretch& expected) { std::copy_n(expected.data(), words.size(), words.data()); });
  };
  if (place.stream() == nullptr) return work();
  if (!on_gpu_) return device_.enqueue(work, place.stream()->handle());
#if TIDEMARK_CUDA
  test::launch_write_pattern(start, bytes, seed, native(*place.stream()));
#endif
}

void Patterns::check(Subject subject, const void* start, std::size_t bytes, Seed seed, Place place) const {
  tally_.add(Count::verified_bytes, bytes);
  Counter* const mismatches = &mismatches_[static_cast<std::size_t>(subject)];
  const auto work = [=] {
    for_each_stretch(std::span{static_cast<const std::uint32_t*>(start), bytes / 4}, seed,
                     [&](auto words, const Stretch& expected) {
                       if (std::equal(words.data(), words.data() + words.size(), expected.data())) return;
                       std::atomic_ref{*mismatches}.fetch_add(1, std::memory_order_relaxed);
                     });
  };
  if (place.stream() == nullptr) return work();
  if (!on_gpu_) return device_.enqueue(work, place.stream()->handle());
#if TIDEMARK_CUDA
  test::launch_check_pattern(start, bytes, seed, mismatches, native(*place.stream()));
  const cudaError_t status = cudaGetLastError();
  require(status == cudaSuccess, "a kernel failed with {}", cudaGetErrorName(status));
#endif
}

void Patterns::delay(unsigned microseconds, const Stream& stream) const {
  const auto work = [=] { std::this_thread::sleep_for(std::chrono::microseconds{microseconds}); };
  if (!on_gpu_) return device_.enqueue(work, stream.handle());
#if TIDEMARK_CUDA
  test::launch_delay(microseconds, native(stream));
#endif
}

void Patterns::require_no_mismatch() const {
  for (std::size_t subject = 0; subject < mismatches_.size(); ++subject) {
    const Counter found = std::atomic_ref{mismatches_[subject]}.load(std::memory_order_relaxed);
    require(found == 0, "{} are corrupt, in at least {} words", subject_names.at(subject), found);
  }
}

}  // namespace tidemark::soak

#include "inject/driver/host_memory.hpp"

#include <array>
#include <cerrno>
#include <functional>
#include <string_view>
#include <utility>

#include <sys/uio.h>
#include <unistd.h>

namespace tidemark::inject {
namespace {

/// The kernel reads on our behalf, and answers with an error where a load would raise a signal. Returns the count of
/// bytes, or the error negated.
ssize_t gather(std::span<const iovec> from, std::span<std::byte> into) noexcept {
  const iovec to{into.data(), into.size()};
  const int programs_errno = errno;
  const ssize_t count = process_vm_readv(getpid(), &to, 1, from.data(), from.size(), 0);
  const int error = std::exchange(errno, programs_errno);
  return count >= 0 ? count : -error;
}

iovec range_at(Address address, std::size_t bytes) noexcept { return {reinterpret_cast<void*>(address), bytes}; }

}  // namespace

bool is_host_memory(Address address) noexcept {
  std::array<std::byte, 1> byte{};
  return gather(std::array{range_at(address, 1)}, byte) != -EFAULT;
}

std::size_t read_host_memory(Address address, std::span<std::byte> into) noexcept {
  const ssize_t count = gather(std::array{range_at(address, into.size())}, into);
  return count > 0 ? static_cast<std::size_t>(count) : 0;
}

std::optional<std::uint64_t> fingerprint(Address address, std::size_t bytes) noexcept {
  constexpr std::size_t sample_count = 8;
  constexpr std::size_t sample_bytes = 128;
  std::array<iovec, sample_count> from{};
  for (std::size_t i = 0; i < sample_count; ++i) from[i] = range_at(address + (bytes / sample_count * i), sample_bytes);
  std::array<char, sample_count * sample_bytes> samples{};
  if (gather(from, std::as_writable_bytes(std::span{samples})) != std::ssize(samples)) return std::nullopt;
  return std::hash<std::string_view>{}({samples.data(), samples.size()});
}

}  // namespace tidemark::inject

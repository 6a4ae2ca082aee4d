#include "runtime/storage/fuzz_target.hpp"

#include <optional>
#include <vector>

#include "tidemark/devices.hpp"
#include "tidemark/invariant.hpp"
#include "tidemark/serialization.hpp"

#include "storage/record.hpp"

namespace tidemark::test {
namespace {

constexpr std::size_t max_bytes = 1_MiB;

std::size_t accepted = 0;

std::optional<Stored> open(Runtime& runtime, std::span<const std::byte> record) {
  try {
    // Pageable memory comes from the heap, where a sanitizer sees the end of each buffer.
    Stored stored =
        deserialize(runtime, record, {.max_bytes = max_bytes, .buffer = {.host_memory = MemoryKind::pageable}});
    if (const auto* compressed = std::get_if<CompressedBuffer>(&stored.value())) {
      invariant(decompress(*compressed).size_bytes() <= max_bytes, "a payload expands within the limit");
    }
    return stored;
  } catch (const InvalidInput&) {
    return std::nullopt;
  }
}

void exercise(std::span<const std::byte> record) {
  static Runtime runtime{make_host_device(64_MiB), {}};
  const std::optional<Stored> stored = open(runtime, record);
  if (!stored) return;
  ++accepted;
  const std::vector<std::byte> written = serialize(*stored);
  invariant(serialize(deserialize(runtime, written)) == written, "what was accepted round-trips");
}

}  // namespace

std::size_t accepted_records() { return accepted; }

}  // namespace tidemark::test

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const auto bytes = std::as_bytes(std::span{data, size});
  tidemark::test::exercise(bytes);
  if (size < sizeof(tidemark::detail::Trailer)) return 0;

  std::vector<std::byte> repaired{bytes.begin(), bytes.end()};
  tidemark::detail::seal(repaired);
  tidemark::test::exercise(repaired);
  return 0;
}

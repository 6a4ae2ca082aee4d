#include "tidemark/string_buffer.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include <fmt/format.h>
#include <utf8.h>

#include "tidemark/call.hpp"

namespace tidemark {
namespace {

const Call make_strings_call{"make_strings", CallKind::api};
const Call read_strings_call{"read_strings", CallKind::api};

void require_utf8(std::string_view text, std::size_t index) {
  const auto* invalid = utf8::find_invalid(text.begin(), text.end());
  if (invalid == text.end()) return;
  throw InvalidInput{fmt::format("string {} is not valid UTF-8 at byte {}", index, invalid - text.begin())};
}

std::size_t total_size(std::span<const std::string_view> strings) {
  std::size_t total = 0;
  for (const std::string_view text : strings) total += text.size();
  return total;
}

}  // namespace

StringAccess::StringAccess(Access<const std::uint64_t> offsets, Access<const char> bytes)
    : offsets_{std::move(offsets)}, bytes_{std::move(bytes)} {
  if (const auto* fall = std::ranges::is_sorted_until(offsets_); fall != offsets_.end()) {
    throw InvalidInput{fmt::format("string offset {} is less than the one before it", fall - offsets_.begin())};
  }
  if (offsets_[size()] > bytes_.size()) {
    throw InvalidInput{
        fmt::format("the last string offset is {}, but there are {} bytes", offsets_[size()], bytes_.size())};
  }
  for (std::size_t i = 0; i < size(); ++i) require_utf8((*this)[i], i);
}

StringBuffer::StringBuffer(const RuntimeRef& runtime, std::span<const std::string_view> strings,
                           const BufferOptions& options)
    : offsets_{runtime.buffer(ElementType::u64, strings.size() + 1, options).as<std::uint64_t>()},
      bytes_{runtime.buffer(ElementType::utf8, total_size(strings), options).as<char8_t>()} {
  const CallScope scope{make_strings_call};
  for (std::size_t i = 0; i < strings.size(); ++i) require_utf8(strings[i], i);

  const auto offsets = offsets_.overwrite(host);
  const auto bytes = bytes_.overwrite(host).reinterpret<char>();
  std::uint64_t end = 0;  // not read back from the offsets, which may be write-combined
  offsets[0] = end;
  for (std::size_t i = 0; i < strings.size(); ++i) {
    std::ranges::copy(strings[i], bytes.data() + end);
    end += strings[i].size();
    offsets[i + 1] = end;
  }
}

StringBuffer::StringBuffer(const Buffer<std::uint64_t>& offsets, const Buffer<char8_t>& bytes)
    : offsets_{offsets}, bytes_{bytes} {
  const CallScope scope{make_strings_call};
  if (offsets.size() == 0) throw InvalidInput{"there are no string offsets: n strings need n + 1"};
  std::ignore = read(host);
}

StringBuffer StringBuffer::view(std::size_t first, std::size_t size) const {
  if (first > this->size() || size > this->size() - first) {
    throw InvalidInput{fmt::format("a view of {} strings from {} does not lie within {}", size, first, this->size())};
  }
  StringBuffer part = *this;
  part.offsets_ = offsets_.view(first, size + 1);
  return part;
}

StringAccess StringBuffer::read(Host place) const {
  const CallScope scope{read_strings_call};
  return {offsets_.read(place), bytes_.read(place).reinterpret<const char>()};
}

}  // namespace tidemark

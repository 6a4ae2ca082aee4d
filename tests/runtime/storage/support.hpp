#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <numeric>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include <gmock/gmock.h>

#include "tidemark/runtime.hpp"
#include "tidemark/string_buffer.hpp"

#include "runtime/allocator/simulated.hpp"

namespace tidemark::test {

using Bytes = std::vector<std::byte>;
using Strings = std::vector<std::string_view>;

/// A runtime on the simulator, with a stream.
class Storage : public Simulated {
 protected:
  template <Element T>
  Buffer<T> buffer_of(const std::vector<T>& values, const BufferOptions& options = {}) {
    const Buffer<T> buffer = runtime.buffer<T>(values.size(), options);
    std::ranges::copy(values, buffer.overwrite(host).data());
    return buffer;
  }

  /// 0, 1, 2 and so on.
  template <Element T>
  Buffer<T> counting(std::size_t size, const BufferOptions& options = {}) {
    std::vector<T> values(size);
    std::iota(values.begin(), values.end(), T{});
    return buffer_of(values, options);
  }

  /// Any bits that the type allows, NaNs among them.
  AnyBuffer noise(ElementType type, std::size_t size) {
    const AnyBuffer buffer = runtime.buffer(type, size);
    const std::byte mask{type == ElementType::boolean ? std::uint8_t{1} : std::uint8_t{255}};
    for (std::byte& byte : buffer.overwrite_bytes(host)) byte = static_cast<std::byte>(random_()) & mask;
    return buffer;
  }

  void TearDown() override {
    stream_.reset();
    Simulated::TearDown();
  }

  const Stream& stream() const { return *stream_; }

  Runtime& runtime = start({.limit = 8_MiB});

 private:
  std::unique_ptr<Stream> stream_ = std::make_unique<Stream>(runtime.make_stream("compute"));
  std::mt19937 random_{1};
};

inline std::vector<ElementType> every_type() {
  std::vector<ElementType> types(std::tuple_size_v<ElementTypes>);
  for (std::size_t i = 0; i < types.size(); ++i) types[i] = static_cast<ElementType>(i);
  return types;
}

template <Element T>
std::vector<T> values_of(const AnyBuffer& buffer) {
  const auto values = buffer.as<T>().read(host);
  return {values.begin(), values.end()};
}

inline Bytes bytes_of(const AnyBuffer& buffer) {
  const auto bytes = buffer.read_bytes(host);
  return {bytes.begin(), bytes.end()};
}

inline std::vector<std::string> strings_of(const StringBuffer& buffer) {
  const StringAccess access = buffer.read(host);
  std::vector<std::string> strings(access.size());
  for (std::size_t i = 0; i < access.size(); ++i) strings[i] = access[i];
  return strings;
}

}  // namespace tidemark::test

/// Expects InvalidInput, with `text` in its message.
#define EXPECT_REFUSED(expression, text)                                                          \
  EXPECT_THAT(::tidemark::test::message_of<::tidemark::InvalidInput>([&] { return expression; }), \
              testing::HasSubstr(text))

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "tidemark/api.hpp"
#include "tidemark/stream.hpp"

namespace tidemark {

struct Host {};
// In a namespace of its own, or GCC would say that every enumerator of that name shadows it.
inline namespace places {
/// Names the CPU where a stream could be named.
inline constexpr Host host;
}  // namespace places

/// Where a buffer is used: on the host, or by work on a stream. It is only ever a parameter.
class Place {
 public:
  Place(Host /*host*/) {}
  Place(const Stream& stream) : stream_{&stream} {}

  /// Null for the host.
  const Stream* stream() const noexcept { return stream_; }

 private:
  const Stream* stream_ = nullptr;
};

namespace detail {

class BufferState;

enum class Intent : std::uint8_t { read, write, overwrite };

/// Ends an access or a pin when it goes.
class TIDEMARK_API BufferHold {
 public:
  BufferHold(std::shared_ptr<BufferState> buffer, std::uint64_t ticket) : buffer_{std::move(buffer)}, ticket_{ticket} {}
  BufferHold(BufferHold&&) noexcept = default;
  BufferHold& operator=(BufferHold&&) = delete;
  ~BufferHold();

 private:
  std::shared_ptr<BufferState> buffer_;
  std::uint64_t ticket_;
};

}  // namespace detail

/// An open access to a buffer's elements, which stay where they are until it goes.
///
/// On the host they can be used at once. On a stream, `data()` is for work queued on that stream while the access is
/// open; the access may close before that work has run. If the stream is being captured, the graph keeps the buffer in
/// place, and later accesses are ordered with its launches. Closing a write on the host then waits for an upload.
///
/// It belongs to the thread that opened it. Another that takes it over and opens a conflicting access waits for ever.
template <class T>
class [[nodiscard]] Access {
 public:
  Access(detail::BufferHold hold, T* data, std::size_t size) : hold_{std::move(hold)}, data_{data}, size_{size} {}

  T* data() const noexcept { return data_; }
  std::size_t size() const noexcept { return size_; }
  std::size_t size_bytes() const noexcept { return size_ * sizeof(T); }

  T* begin() const noexcept { return data_; }
  T* end() const noexcept { return data_ + size_; }
  T& operator[](std::size_t index) const noexcept { return data_[index]; }

  /// The same access, with its bytes seen as another type.
  template <class U>
  Access<U> reinterpret() && {
    return {std::move(hold_), reinterpret_cast<U*>(data_), size_bytes() / sizeof(U)};
  }

 private:
  detail::BufferHold hold_;
  T* data_;
  std::size_t size_;
};

/// Keeps a buffer's device side from being spilled or moved while it lives. It does not fetch it.
class [[nodiscard]] Pin {
 public:
  explicit Pin(detail::BufferHold hold) : hold_{std::move(hold)} {}

 private:
  detail::BufferHold hold_;
};

}  // namespace tidemark

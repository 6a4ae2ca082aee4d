#pragma once

#include <cstddef>
#include <memory>
#include <utility>

namespace tidemark::detail {

/// Shares the same object under a new count, so that copies of the result leave the first count alone.
template <std::size_t alignment = alignof(void*), class T>
std::shared_ptr<T> counted_apart(std::shared_ptr<T> owner) {
  struct alignas(alignment) Holder {
    std::shared_ptr<T> kept;
  };
  T* const object = owner.get();
  return {std::make_shared<Holder>(Holder{std::move(owner)}), object};
}

}  // namespace tidemark::detail

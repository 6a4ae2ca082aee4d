#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <new>
#include <utility>

namespace tidemark::inject {

/// Room for an object that begins in one callback and ends in another. Unlike std::optional it has no destructor, so a
/// thread's own stays usable while the thread, or the process, runs the program's destructors.
template <class T>
class Slot {
 public:
  /// Constructs the object. The slot must be empty.
  template <class... Arguments>
  T& fill(Arguments&&... arguments) {
    return *(object_ = new (storage_.data()) T{std::forward<Arguments>(arguments)...});
  }

  void clear() noexcept {
    if (object_ != nullptr) std::destroy_at(std::exchange(object_, nullptr));
  }

  /// Null if it is empty.
  T* get() const noexcept { return object_; }

 private:
  alignas(T) std::array<std::byte, sizeof(T)> storage_{};
  T* object_ = nullptr;
};

}  // namespace tidemark::inject

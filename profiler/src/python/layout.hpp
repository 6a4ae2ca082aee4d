#pragma once

#include <cstddef>
#include <cstring>
#include <optional>

namespace tidemark::python {

/// Where one version of CPython keeps the fields that it has no function to read without the GIL, in bytes.
struct Layout {
  std::size_t object_header = 16;  ///< the size of a PyObject, whose last word is its type

  std::size_t thread_frame = 0;                ///< to the innermost frame, or to the _PyCFrame that points to it
  std::optional<std::size_t> c_frame_frame{};  ///< in 3.11 and 3.12, which have a _PyCFrame

  std::size_t frame_caller = 0;
  std::size_t frame_code = 0;
  std::size_t frame_instruction = 0;  ///< a pointer, or in 3.10 an index of 32 bits
  std::size_t frame_locals = 0;
  std::optional<std::size_t> frame_owner{};  ///< from 3.12, whose stacks have shim frames

  std::size_t code_file = 0;
  std::size_t code_name = 0;
  std::size_t code_size = 0;  ///< of a PyCodeObject; from 3.11 its instructions follow

  std::size_t type_size() const noexcept { return object_header + 16; }
  std::size_t type_destructor() const noexcept { return object_header + 32; }
};

/// That of CPython 3.`minor`, if it is supported. `runtime` is its `_PyRuntime`, or null.
std::optional<Layout> layout_of(int minor, const void* runtime) noexcept;

template <class T = const void*>
T field(const void* object, std::size_t offset) noexcept {
  T value{};
  std::memcpy(static_cast<void*>(&value), static_cast<const std::byte*>(object) + offset, sizeof(T));
  return value;
}

}  // namespace tidemark::python

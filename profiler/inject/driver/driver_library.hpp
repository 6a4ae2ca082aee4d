#pragma once

#include <cuda.h>

namespace tidemark::inject {

/// The loaded driver. It is never unloaded.
class DriverLibrary {
 public:
  /// The library that contains this code. It is not sought by name, as libcuda.so.1 may be only a front for it.
  /// Throws SystemError.
  explicit DriverLibrary(const void* code);

  void* handle() const noexcept { return handle_; }
  /// Null if this version lacks it.
  void* try_find(const char* name) const noexcept;
  /// Throws SystemError if the library lacks it; see TIDEMARK_DRIVER_FUNCTION.
  void* find(const char* name) const;

 private:
  void* handle_;
};

}  // namespace tidemark::inject

/// That function of the library, with its own type.
#define TIDEMARK_DRIVER_FUNCTION(library, function) reinterpret_cast<decltype(&(function))>((library).find(#function))

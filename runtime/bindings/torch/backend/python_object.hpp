#pragma once

#include <cstdint>
#include <initializer_list>

namespace tidemark::pytorch {

/// Calls the methods of a Python object from any thread. It holds no reference.
class PythonObject {
 public:
  explicit PythonObject(void* object) : object_{object} {}

  /// Takes Python's lock. The method has up to three arguments, and returns an integer that is not negative.
  ///
  /// If it raises, as it does for Ctrl-C, the result is 0 and the exception is raised again once this thread runs
  /// Python code. A callback of ctypes' would swallow it.
  std::uint64_t call(const char* method, std::initializer_list<std::uint64_t> arguments) const;

 private:
  void* object_;
};

}  // namespace tidemark::pytorch

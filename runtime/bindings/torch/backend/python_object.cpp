#include "bindings/torch/backend/python_object.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <string>

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tidemark/cpython.hpp"

// A C++ program can load the backend too, and never makes a PythonObject.
#pragma weak PyErr_Fetch
#pragma weak PyErr_Restore
#pragma weak PyGILState_Ensure
#pragma weak PyGILState_Release
#pragma weak PyLong_AsUnsignedLongLong
#pragma weak PyObject_CallMethod
#pragma weak PyThreadState_SetAsyncExc
#pragma weak Py_AddPendingCall
#pragma weak Py_DecRef

namespace tidemark::pytorch {
namespace {

struct PythonError {
  PyObject* type = nullptr;
  PyObject* value = nullptr;
  PyObject* traceback = nullptr;
};

int raise_again(void* pending) {
  const std::unique_ptr<PythonError> error{static_cast<PythonError*>(pending)};
  PyErr_Restore(error->type, error->value, error->traceback);
  return -1;
}

/// Only the main thread runs signal handlers and pending calls. Another can have been sent just an exception's class.
void postpone_error() {
  PythonError error;
  PyErr_Fetch(&error.type, &error.value, &error.traceback);
  if (syscall(SYS_gettid) == getpid()) {
    Py_AddPendingCall(raise_again, new PythonError{error});
    return;
  }
  PyThreadState_SetAsyncExc(pthread_self(), error.type);
  for (PyObject* part : {error.type, error.value, error.traceback}) Py_DecRef(part);
}

}  // namespace

std::uint64_t PythonObject::call(const char* method, std::initializer_list<std::uint64_t> arguments) const {
  std::array<unsigned long long, 3> values{};
  std::ranges::copy(arguments, values.begin());
  const std::string format(arguments.size(), 'K');

  const int earlier = PyGILState_Ensure();
  std::uint64_t number = 0;
  if (PyObject* result = PyObject_CallMethod(static_cast<PyObject*>(object_), method, format.c_str(), values[0],
                                             values[1], values[2])) {
    number = PyLong_AsUnsignedLongLong(result);
    Py_DecRef(result);
  } else {
    postpone_error();
  }
  PyGILState_Release(earlier);
  return number;
}

}  // namespace tidemark::pytorch

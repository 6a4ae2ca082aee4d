#include "bindings/torch/backend/python_object.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <string>

#include <dlfcn.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace tidemark::pytorch {
namespace {

template <class Function>
Function* python_function(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

struct PythonApi {
  int (*take_lock)() = python_function<int()>("PyGILState_Ensure");
  void (*release_lock)(int) = python_function<void(int)>("PyGILState_Release");
  void* (*call_method)(void*, const char*, const char*,
                       ...) = python_function<void*(void*, const char*, const char*, ...)>("PyObject_CallMethod");
  unsigned long long (*as_integer)(void*) = python_function<unsigned long long(void*)>("PyLong_AsUnsignedLongLong");
  void (*release)(void*) = python_function<void(void*)>("Py_DecRef");
  void (*fetch_error)(void**, void**, void**) = python_function<void(void**, void**, void**)>("PyErr_Fetch");
  void (*restore_error)(void*, void*, void*) = python_function<void(void*, void*, void*)>("PyErr_Restore");
  int (*add_pending_call)(int (*)(void*), void*) = python_function<int(int (*)(void*), void*)>("Py_AddPendingCall");
  int (*raise_in_thread)(pthread_t, void*) = python_function<int(pthread_t, void*)>("PyThreadState_SetAsyncExc");
};

const PythonApi& python_api() {
  static const PythonApi api;
  return api;
}

struct PythonError {
  void* type = nullptr;
  void* value = nullptr;
  void* traceback = nullptr;
};

int raise_again(void* pending) {
  const std::unique_ptr<PythonError> error{static_cast<PythonError*>(pending)};
  python_api().restore_error(error->type, error->value, error->traceback);
  return -1;
}

/// Only the main thread runs signal handlers and pending calls. Another can have been sent just an exception's class.
void postpone_error() {
  const PythonApi& python = python_api();
  PythonError error;
  python.fetch_error(&error.type, &error.value, &error.traceback);
  if (syscall(SYS_gettid) == getpid()) {
    python.add_pending_call(raise_again, new PythonError{error});
    return;
  }
  python.raise_in_thread(pthread_self(), error.type);
  for (void* part : {error.type, error.value, error.traceback}) python.release(part);
}

}  // namespace

std::uint64_t PythonObject::call(const char* method, std::initializer_list<std::uint64_t> arguments) const {
  std::array<unsigned long long, 3> values{};
  std::ranges::copy(arguments, values.begin());
  const std::string format(arguments.size(), 'K');

  const PythonApi& python = python_api();
  const int earlier = python.take_lock();
  std::uint64_t number = 0;
  if (void* result = python.call_method(object_, method, format.c_str(), values[0], values[1], values[2])) {
    number = python.as_integer(result);
    python.release(result);
  } else {
    postpone_error();
  }
  python.release_lock(earlier);
  return number;
}

}  // namespace tidemark::pytorch

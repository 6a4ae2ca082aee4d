#pragma once

#include <cstddef>

// The part of CPython's stable ABI, as of 3.10, that the Python package's libraries use. The loader finds these in the
// interpreter, so only a library that Python loads may include this.
//
// Python.h does not serve. Its macros read an object's header, which differs in free-threaded builds, and these
// libraries are built once for every interpreter, without any.

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier): the names are CPython's
extern "C" {

struct PyObject;
struct PyThreadState;
using Py_ssize_t = std::ptrdiff_t;

/// With METH_FASTCALL, which is the only convention used here.
struct PyMethodDef {
  const char* name = nullptr;
  PyObject* (*function)(PyObject* self, PyObject* const* arguments, Py_ssize_t count) = nullptr;
  int flags = 0;
  const char* documentation = nullptr;
};
inline constexpr int METH_FASTCALL = 0x80;

struct PyGetSetDef {
  const char* name = nullptr;
  PyObject* (*get)(PyObject* self, void* closure) = nullptr;
  int (*set)(PyObject* self, PyObject* value, void* closure) = nullptr;
  const char* documentation = nullptr;
  void* closure = nullptr;
};

struct PyType_Slot {
  int slot = 0;
  void* value = nullptr;
};
inline constexpr int Py_tp_getset = 73;
inline constexpr int Py_tp_finalize = 80;

struct PyType_Spec {
  const char* name;
  int basic_size;
  int item_size;
  unsigned int flags;
  PyType_Slot* slots;
};
inline constexpr unsigned int Py_TPFLAGS_DISALLOW_INSTANTIATION = 1U << 7;

extern PyObject _Py_NoneStruct;

int Py_IsInitialized();
int Py_AddPendingCall(int (*function)(void*), void* argument);
PyObject* Py_NewRef(PyObject* object);
void Py_DecRef(PyObject* object);

int PyGILState_Ensure();
void PyGILState_Release(int earlier);
PyThreadState* PyEval_SaveThread();
/// During the exit, this ends a daemon thread by unwinding its stack, which aborts at any `noexcept`.
void PyEval_RestoreThread(PyThreadState* thread);
int PyThreadState_SetAsyncExc(unsigned long thread, PyObject* error_type);

PyObject* PyErr_Occurred();
PyObject* PyErr_NoMemory();
void PyErr_Fetch(PyObject** type, PyObject** value, PyObject** traceback);
void PyErr_Restore(PyObject* type, PyObject* value, PyObject* traceback);

char* PyBytes_AsString(PyObject* bytes);
void* PyLong_AsVoidPtr(PyObject* number);
unsigned long long PyLong_AsUnsignedLongLong(PyObject* number);
PyObject* PyLong_FromVoidPtr(void* pointer);
PyObject* PyLong_FromSize_t(std::size_t number);
PyObject* PyNumber_Index(PyObject* object);
PyObject* PyTuple_GetItem(PyObject* tuple, Py_ssize_t index);

PyObject* PyObject_CallMethod(PyObject* object, const char* name, const char* format, ...);
PyObject* PyCapsule_New(void* pointer, const char* name, void (*destroy)(PyObject* capsule));
void* PyCapsule_GetPointer(PyObject* capsule, const char* name);
PyObject* PyCFunction_NewEx(PyMethodDef* definition, PyObject* self, PyObject* module);
int PyModule_AddFunctions(PyObject* module, PyMethodDef* functions);
PyObject* PyType_FromSpec(PyType_Spec* specification);
PyObject* PyType_GenericAlloc(PyObject* type, Py_ssize_t items);

}  // extern "C"
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)

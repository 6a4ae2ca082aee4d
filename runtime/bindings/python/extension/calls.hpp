#pragma once

#include "tidemark/cpython.hpp"
#include "tidemark/tidemark.h"

// The calls that a program makes too often for ctypes, which costs ten times what they do. tidemark/_extension.py has
// their signatures. Only the package calls them, so they check just the arguments that it passes on unread.
namespace tidemark::extension {

/// Makes the class of `allocate_block`'s results, and returns a new reference. `header_bytes` is a bare object's size.
PyObject* make_allocation_class(int header_bytes);

PyObject* allocate_block(PyObject* module, PyObject* const* arguments, Py_ssize_t count);
PyObject* free_block(PyObject* module, PyObject* const* arguments, Py_ssize_t count);
PyObject* scope_path(PyObject* module, PyObject* const* arguments, Py_ssize_t count);
PyObject* push_scope(PyObject* module, PyObject* const* arguments, Py_ssize_t count);
PyObject* pop_scope(PyObject* module, PyObject* const* arguments, Py_ssize_t count);

inline PyObject* none() { return Py_NewRef(&_Py_NoneStruct); }

/// Returns null, having raised the package's error for a failure of the C API on this thread.
inline PyObject* raise_for(PyObject* module, tidemark_status status) {
  return PyObject_CallMethod(module, "raise_for", "i", static_cast<int>(status));
}

inline tidemark_scope_path scope_path_in(PyObject* number) {
  return static_cast<tidemark_scope_path>(PyLong_AsUnsignedLongLong(number));
}

}  // namespace tidemark::extension

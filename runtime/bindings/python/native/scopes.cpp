// A scope of Python's is two of the library's: the path that it extends, and its own name. Neither waits.

#include "bindings/python/native/calls.hpp"

namespace tidemark::native {

PyObject* push_scope(PyObject* module, PyObject* const* arguments, Py_ssize_t /*two*/) {
  const tidemark_scope_path hidden = tidemark_scope_current();
  const tidemark_scope_path outer = arguments[0] == &_Py_NoneStruct ? hidden : scope_path_in(arguments[0]);
  if (const tidemark_status status = tidemark_scope_resume(outer); status != TIDEMARK_OK) {
    return raise_for(module, status);
  }
  if (const tidemark_status status = tidemark_scope_push(PyBytes_AsString(arguments[1])); status != TIDEMARK_OK) {
    tidemark_scope_pop();
    return raise_for(module, status);
  }
  return Py_BuildValue("III", hidden, outer, tidemark_scope_current());
}

PyObject* pop_scope(PyObject* module, PyObject* const* /*arguments*/, Py_ssize_t /*none*/) {
  tidemark_status status = tidemark_scope_pop();
  if (status == TIDEMARK_OK) status = tidemark_scope_pop();
  return status == TIDEMARK_OK ? none() : raise_for(module, status);
}

}  // namespace tidemark::native

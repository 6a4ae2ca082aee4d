// Each Python scope pushes two of the library's: the path that it extends, and its own name. None of these calls waits.

#include "bindings/python/extension/calls.hpp"

namespace tidemark::extension {

PyObject* scope_path(PyObject* /*module*/, PyObject* const* /*arguments*/, Py_ssize_t /*count*/) {
  return PyLong_FromSize_t(tidemark_scope_current());
}

PyObject* push_scope(PyObject* module, PyObject* const* arguments, Py_ssize_t /*count*/) {
  const tidemark_scope_path outer = scope_path_in(arguments[0]);
  const char* const name = PyBytes_AsString(arguments[1]);

  tidemark_status status = tidemark_scope_resume(outer);
  if (status != TIDEMARK_OK) return raise_for(module, status);
  status = tidemark_scope_push(name);
  if (status == TIDEMARK_OK) return PyLong_FromSize_t(tidemark_scope_current());
  tidemark_scope_pop();
  return raise_for(module, status);
}

PyObject* pop_scope(PyObject* module, PyObject* const* /*arguments*/, Py_ssize_t /*count*/) {
  tidemark_status status = tidemark_scope_pop();
  if (status == TIDEMARK_OK) status = tidemark_scope_pop();
  return status == TIDEMARK_OK ? none() : raise_for(module, status);
}

}  // namespace tidemark::extension

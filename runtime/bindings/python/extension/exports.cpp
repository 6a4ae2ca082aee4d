// What tidemark/_extension.py calls through ctypes, with Python's lock. An extension module's own entry point would
// need a PyModuleDef, whose layout depends on the interpreter.

#include <array>

#include "tidemark/api.hpp"

#include "bindings/python/extension/calls.hpp"

using namespace tidemark::extension;

extern "C" {

TIDEMARK_API int tidemark_python_add_functions(PyObject* module) {
  static constinit std::array functions{
      PyMethodDef{"allocate", allocate_block, METH_FASTCALL}, PyMethodDef{"free", free_block, METH_FASTCALL},
      PyMethodDef{"scope_path", scope_path, METH_FASTCALL},   PyMethodDef{"push_scope", push_scope, METH_FASTCALL},
      PyMethodDef{"pop_scope", pop_scope, METH_FASTCALL},     PyMethodDef{}};
  return PyModule_AddFunctions(module, functions.data());
}

TIDEMARK_API PyObject* tidemark_python_allocation_class(int header_bytes) {
  return make_allocation_class(header_bytes);
}

}  // extern "C"

// The owner of a block, under tidemark.Block and CuPy's arrays.

#include <array>
#include <atomic>
#include <cstddef>
#include <memory>

#include "bindings/python/extension/calls.hpp"

namespace tidemark::extension {
namespace {

/// It follows the object's header. The interpreter zeroes a new object, which makes it one that has been freed.
struct Allocation {
  std::atomic<tidemark_runtime*> owner;  ///< null once it is freed
  void* address;
  std::size_t bytes;
};

constinit int object_header_bytes = 0;
constinit PyObject* allocation_class = nullptr;  // a reference that is never given up

Allocation& allocation_in(PyObject* object) {
  return *reinterpret_cast<Allocation*>(reinterpret_cast<std::byte*>(object) + object_header_bytes);
}

/// A pool may wait for the device, or for a thread that runs Python. Taking the lock back can unwind the stack, so that
/// is not left to a destructor.
tidemark_status without_pythons_lock(const auto& call) {
  PyThreadState* const thread = PyEval_SaveThread();
  const tidemark_status status = call();
  PyEval_RestoreThread(thread);
  return status;
}

tidemark_status free_once(Allocation& allocation) {
  // During the exit, daemon threads may still be using the block.
  if (Py_IsInitialized() == 0) return TIDEMARK_OK;
  tidemark_runtime* const owner = allocation.owner.exchange(nullptr);
  if (owner == nullptr) return TIDEMARK_OK;
  return without_pythons_lock([&] { return tidemark_free(owner, allocation.address); });
}

/// A free can fail only if an extension module has freed the block already, which the library reports itself.
void finalize(PyObject* self) { free_once(allocation_in(self)); }

PyObject* get_address(PyObject* self, void* /*closure*/) {
  const Allocation& allocation = allocation_in(self);
  return allocation.owner == nullptr ? none() : PyLong_FromVoidPtr(allocation.address);
}

PyObject* get_size(PyObject* self, void* /*closure*/) { return PyLong_FromSize_t(allocation_in(self).bytes); }

std::size_t size_in(PyObject* object) {
  PyObject* const number = PyNumber_Index(object);
  if (number == nullptr) return 0;
  const std::size_t size = PyLong_AsUnsignedLongLong(number);
  Py_DecRef(number);
  return size;
}

/// The label points into the tuple.
tidemark_allocation_options options_in(PyObject* tuple) {
  return {.struct_size = sizeof(tidemark_allocation_options),
          .label = PyBytes_AsString(PyTuple_GetItem(tuple, 0)),
          .alignment = PyLong_AsUnsignedLongLong(PyTuple_GetItem(tuple, 1)),
          .kind = static_cast<tidemark_memory_kind>(PyLong_AsUnsignedLongLong(PyTuple_GetItem(tuple, 2)))};
}

/// `path` is a scope's, or None for the thread's own.
tidemark_status under_path(PyObject* path, const auto& call) {
  if (path == &_Py_NoneStruct) return call();
  if (const tidemark_status status = tidemark_scope_resume(scope_path_in(path)); status != TIDEMARK_OK) return status;
  const tidemark_status status = call();
  tidemark_scope_pop();
  return status;
}

}  // namespace

PyObject* make_allocation_class(int header_bytes) {
  object_header_bytes = header_bytes;
  static constinit std::array attributes{PyGetSetDef{"address", get_address}, PyGetSetDef{"size", get_size},
                                         PyGetSetDef{}};
  std::array slots{PyType_Slot{Py_tp_finalize, reinterpret_cast<void*>(finalize)},
                   PyType_Slot{Py_tp_getset, attributes.data()}, PyType_Slot{}};
  PyType_Spec specification{.name = "tidemark._extension.Allocation",
                            .basic_size = header_bytes + static_cast<int>(sizeof(Allocation)),
                            .item_size = 0,
                            .flags = Py_TPFLAGS_DISALLOW_INSTANTIATION,
                            .slots = slots.data()};
  allocation_class = PyType_FromSpec(&specification);
  return allocation_class != nullptr ? Py_NewRef(allocation_class) : nullptr;
}

PyObject* allocate_block(PyObject* module, PyObject* const* arguments, Py_ssize_t /*count*/) {
  auto* const runtime = static_cast<tidemark_runtime*>(PyLong_AsVoidPtr(arguments[0]));
  const auto* const stream = static_cast<const tidemark_stream*>(PyLong_AsVoidPtr(arguments[1]));
  const tidemark_allocation_options options = options_in(arguments[2]);
  PyObject* const path = arguments[3];
  const std::size_t bytes = size_in(arguments[4]);
  if (PyErr_Occurred() != nullptr) return nullptr;

  // The object comes first, so that nothing can fail once there is a block.
  PyObject* const object = PyType_GenericAlloc(allocation_class, 0);
  if (object == nullptr) return nullptr;
  void* address = nullptr;
  const tidemark_status status = under_path(path, [&] {
    return without_pythons_lock([&] { return tidemark_allocate(runtime, bytes, stream, &options, &address); });
  });
  if (status != TIDEMARK_OK) {
    Py_DecRef(object);
    return raise_for(module, status);
  }
  std::construct_at(&allocation_in(object), runtime, address, bytes);
  return object;
}

PyObject* free_block(PyObject* module, PyObject* const* arguments, Py_ssize_t /*count*/) {
  const tidemark_status status = free_once(allocation_in(arguments[0]));
  return status == TIDEMARK_OK ? none() : raise_for(module, status);
}

}  // namespace tidemark::extension

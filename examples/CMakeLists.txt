# Each example runs as a test, on the GPU if there is one and otherwise on the host device.
function(tidemark_example source)
  cmake_path(GET source STEM example)
  add_executable(${example}_example ${source})
  target_link_libraries(${example}_example PRIVATE ${ARGN})
  tidemark_place_check(${example}_example)
  add_test(NAME Example.${example} COMMAND ${example}_example)
  set_tests_properties(Example.${example} PROPERTIES ENVIRONMENT TIDEMARK_HOST_CAPACITY=1GiB)
endfunction()

tidemark_example(allocate_from_c.c tidemark::runtime)
tidemark_example(dlpack_exchange.cpp tidemark::ops dlpack_headers)
tidemark_example(find_misplaced_pointer.cpp tidemark::runtime)
tidemark_example(out_of_core.cpp tidemark::runtime)
tidemark_example(own_allocator.cpp tidemark::profiler)
tidemark_example(planted_faults.cpp tidemark::ops)
tidemark_example(two_streams.cpp tidemark::runtime)
tidemark_example(workspace_steps.cpp tidemark::runtime)

if(TIDEMARK_CUDA)
  tidemark_example(memory_resource.cpp tidemark::runtime cccl_headers)

  # It cannot do without a GPU, so tests/runtime/adapters runs it.
  add_executable(thrust_vectors_example thrust_vectors.cu)
  target_link_libraries(thrust_vectors_example PRIVATE tidemark::runtime)
  set_target_properties(thrust_vectors_example PROPERTIES LINKER_LANGUAGE CXX) # for a sanitizer's library
  tidemark_place_check(thrust_vectors_example)
endif()

# The Python tests run these.
file(GLOB python_examples CONFIGURE_DEPENDS python/*.py)
tidemark_place_files(libexec/tidemark/examples ${python_examples} COMPONENT checks)

# Each example runs as a test, on the GPU if there is one and otherwise on the host device.
foreach(source allocate_from_c.c find_misplaced_pointer.cpp out_of_core.cpp planted_faults.cpp two_streams.cpp
    workspace_steps.cpp)
  cmake_path(GET source STEM example)
  add_executable(${example}_example ${source})
  target_link_libraries(${example}_example PRIVATE tidemark::runtime)
  tidemark_place_check(${example}_example)
  add_test(NAME Example.${example} COMMAND ${example}_example)
  set_tests_properties(Example.${example} PROPERTIES ENVIRONMENT TIDEMARK_HOST_CAPACITY=1GiB)
endforeach()
target_link_libraries(planted_faults_example PRIVATE tidemark_ops_with_providers)

# The Python tests run these.
file(GLOB python_examples CONFIGURE_DEPENDS python/*.py)
tidemark_place_files(libexec/tidemark/examples ${python_examples} COMPONENT checks)

# Each example runs as a test, on the GPU if there is one and otherwise on the host device.
foreach(example find_misplaced_pointer out_of_core planted_faults two_streams workspace_steps)
  add_executable(${example}_example ${example}.cpp)
  target_link_libraries(${example}_example PRIVATE tidemark::runtime)
  tidemark_place_check(${example}_example)
  add_test(NAME Example.${example} COMMAND ${example}_example)
  set_tests_properties(Example.${example} PROPERTIES ENVIRONMENT TIDEMARK_HOST_CAPACITY=1GiB)
endforeach()
target_link_libraries(planted_faults_example PRIVATE tidemark_ops_with_providers)

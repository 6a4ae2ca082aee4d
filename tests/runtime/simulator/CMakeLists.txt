# The bytes come from the host device's page file. The runtime library exports neither that nor the gate.
set(runtime_sources "${PROJECT_SOURCE_DIR}/runtime/src")
add_library(simulator STATIC
  handles.cpp
  memory.cpp
  seam.cpp
  shadow.cpp
  simulator.cpp
  scheduler.cpp
  "${runtime_sources}/device/gate/work_gate.cpp"
  "${runtime_sources}/device/host/os_memory.cpp")
target_include_directories(simulator PUBLIC "${runtime_sources}")
target_link_libraries(simulator PUBLIC tidemark::runtime test_support)
tidemark_unity(simulator)

tidemark_test(simulator_test peers_test.cpp simulator_test.cpp violations_test.cpp)
target_link_libraries(simulator_test PRIVATE simulator)

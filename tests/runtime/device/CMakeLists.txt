tidemark_test(device_test
  devices_test.cpp
  fixture.cpp
  host_device_test.cpp
  memory_contract_test.cpp
  peer_contract_test.cpp
  stream_contract_test.cpp)
target_link_libraries(device_test PRIVATE simulator)

if(TIDEMARK_CUDA)
  target_sources(device_test PRIVATE cuda_device_test.cpp)
  target_link_libraries(device_test PRIVATE CUDA::cudart_static)

  # Once loaded, it answers to the driver's name.
  add_library(old_driver MODULE old_driver.cpp)
  target_include_directories(old_driver SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_options(old_driver PRIVATE LINKER:-soname,libcuda.so.1)
  tidemark_place_check(old_driver)
  add_dependencies(device_test old_driver)
endif()

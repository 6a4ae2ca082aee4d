tidemark_test(device_test
  devices_test.cpp
  fixture.cpp
  host_device_test.cpp
  memory_contract_test.cpp
  peer_contract_test.cpp
  stream_contract_test.cpp)
target_link_libraries(device_test PRIVATE simulator)

if(TIDEMARK_CUDA)
  target_sources(device_test PRIVATE cuda_device_test.cpp stand_in_driver_test.cpp)
  target_link_libraries(device_test PRIVATE CUDA::cudart_static)

  # Once loaded, it answers to the driver's name.
  add_library(stand_in_driver MODULE stand_in_driver.cpp)
  target_include_directories(stand_in_driver SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_options(stand_in_driver PRIVATE LINKER:-soname,libcuda.so.1)
  # Tidemark moves the first instructions of some of its functions, and an optimised one may begin with a call.
  target_compile_options(stand_in_driver PRIVATE -O0 -fno-sanitize=all)
  set_target_properties(stand_in_driver PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
  tidemark_place_check(stand_in_driver)
  add_dependencies(device_test stand_in_driver)
endif()

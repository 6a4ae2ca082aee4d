target_sources(tidemark_reading PRIVATE
  caches.cpp
  calls.cpp
  devices.cpp
  driver.cpp
  kernels.cpp
  series.cpp)

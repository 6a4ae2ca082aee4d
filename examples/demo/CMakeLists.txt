tidemark_component(demo)

# The tests and the benchmark train the network too.
add_library(demo_network STATIC data_set.cpp network.cpp)
target_include_directories(demo_network PUBLIC ..)
target_link_libraries(demo_network PUBLIC tidemark::ops)
tidemark_unity(demo_network)
if(TIDEMARK_CUDA)
  add_library(demo_graph STATIC EXCLUDE_FROM_ALL graph.cpp)
  target_link_libraries(demo_graph PUBLIC demo_network CUDA::cudart_static)
endif()

tidemark_program(tidemark-demo fit.cpp main.cpp mistakes.cpp training.cpp)
target_link_libraries(tidemark-demo PRIVATE demo_network tidemark_command nlohmann_json::nlohmann_json)

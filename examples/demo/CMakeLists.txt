tidemark_component(demo)
tidemark_program(tidemark-demo data_set.cpp fit.cpp main.cpp mistakes.cpp network.cpp training.cpp)
target_link_libraries(tidemark-demo PRIVATE tidemark_command tidemark::ops nlohmann_json::nlohmann_json)

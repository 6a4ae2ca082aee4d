target_sources(tidemark_ops PRIVATE convert.cpp exchange.cpp host_data.cpp)

target_sources(tidemark_ops PRIVATE level1.cpp operands.cpp products.cpp trsm.cpp)

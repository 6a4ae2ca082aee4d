target_sources(tidemark_ops PRIVATE cholesky.cpp lu.cpp matrices.cpp qr.cpp spectra.cpp)

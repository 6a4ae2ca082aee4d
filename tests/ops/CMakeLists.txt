add_library(ops_test_support STATIC support/fixture.cpp support/values.cpp)
target_link_libraries(ops_test_support PUBLIC test_support tidemark::ops
  PRIVATE nlohmann_json::nlohmann_json)
tidemark_unity(ops_test_support)

# What PyTorch computes for small cases. reference/generate.py makes these files.
file(GLOB references CONFIGURE_DEPENDS reference/*.json)
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/libexec/tidemark/reference") # or configure_file would make it a file
foreach(reference IN LISTS references)
  configure_file("${reference}" "${PROJECT_BINARY_DIR}/libexec/tidemark/reference/" COPYONLY)
endforeach()
install(FILES ${references} DESTINATION libexec/tidemark/reference COMPONENT checks EXCLUDE_FROM_ALL)

foreach(family blas capture core dnn kernels lapack)
  add_subdirectory(${family})
endforeach()

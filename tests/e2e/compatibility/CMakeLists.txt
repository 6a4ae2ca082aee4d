tidemark_python_tests()
file(GLOB stored CONFIGURE_DEPENDS stored/*)
tidemark_place_files(libexec/tidemark/pytest/compatibility/stored ${stored} COMPONENT checks)

tidemark_python_tests()

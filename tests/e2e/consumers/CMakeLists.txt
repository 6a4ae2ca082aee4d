# Only what a build tree can show. ./run, in this folder, checks the package and other projects' builds.
tidemark_python_tests()

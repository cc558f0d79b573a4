# The shared library alone, for the Python package: as a subproject, Heddle leaves out its tools, examples and tests.
cmake_minimum_required(VERSION 3.22)
project(heddle_for_python LANGUAGES C)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_subdirectory(../.. heddle)

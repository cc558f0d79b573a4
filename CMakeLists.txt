cmake_minimum_required(VERSION 3.22)

file(STRINGS include/heddle/heddle.h version REGEX "^#define HEDDLE_VERSION ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version}")
project(heddle VERSION ${version} DESCRIPTION "Task graphs on a node's CPUs and GPUs" LANGUAGES C)

set(HEDDLE_CUDA AUTO CACHE STRING "Build with the CUDA Toolkit: AUTO, ON or OFF")
set(HEDDLE_SANITIZE "" CACHE STRING "Build with a sanitizer: address (with UBSan) or thread")
option(HEDDLE_WERROR "Make warnings errors" OFF)

include(GNUInstallDirs)
include(cmake/flags.cmake)
include(cmake/cuda.cmake)
include(cmake/library.cmake)

if(PROJECT_IS_TOP_LEVEL)
    include(cmake/install.cmake)
    enable_testing()
    foreach(directory tools examples examples/plugin bench tests tests/drivers tests/models tests/package tests/sched tests/simulate tests/trace)
        add_subdirectory(${directory})
    endforeach()
endif()

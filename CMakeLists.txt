cmake_minimum_required(VERSION 3.25)
project(gpusoak VERSION 0.2.0 LANGUAGES CXX)

option(GPUSOAK_TESTS "Build the tests and the benchmark" ON)
option(GPUSOAK_SANITIZE "Build host code with ASan and UBSan" OFF)
option(GPUSOAK_LOCAL_GPUS "Build only for the GPUs of this machine, or for one architecture if it has none" OFF)
option(GPUSOAK_WERROR "Treat compiler warnings as errors" OFF)

include(GNUInstallDirs)
include(cmake/Compilers.cmake)

if(POLICY CMP0167)
  cmake_policy(SET CMP0167 OLD) # Boost's headers alone have no CMake package
endif()
find_package(Boost 1.81 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

add_subdirectory(kernels)
add_subdirectory(capsules)
add_subdirectory(metrics)
add_subdirectory(daemon)
if(GPUSOAK_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(GPUSOAK_TOOLCHAIN)
  include(cmake/Release.cmake)
endif()
add_subdirectory(deploy)

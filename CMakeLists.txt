cmake_minimum_required(VERSION 3.22)
project(akin VERSION 0.1.0 LANGUAGES C)

option(AKIN_GPU "Build the CUDA module if nvcc is found" ON)
option(AKIN_TESTS "Build the tests" ON)
set(AKIN_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

include(cmake/compiler.cmake)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
foreach(library libcjson libmicrohttpd libutf8proc libuv libxxhash inih nettle openblas sqlite3 zlib)
  pkg_check_modules(${library} REQUIRED IMPORTED_TARGET ${library})
endforeach()

# Each layer links only those below it.
akin_layer(akin_base FOLDERS core/base
  USES Threads::Threads m PkgConfig::libcjson PkgConfig::libutf8proc)
akin_layer(akin_cpu FOLDERS core/cpu USES akin_base PkgConfig::openblas)
akin_layer(akin_compute FOLDERS core/compute USES akin_cpu ${CMAKE_DL_LIBS})
akin_layer(akin_core
  FOLDERS core/collection core/decoder core/density core/filter core/forest core/index core/json
          core/payload core/query core/segment core/selftest core/store core/vectors core/voicing
  USES akin_compute PkgConfig::libcjson PkgConfig::libxxhash PkgConfig::nettle
       PkgConfig::libutf8proc PkgConfig::sqlite3)
add_subdirectory(server)

if(AKIN_GPU)
  add_subdirectory(gpu)
endif()
if(AKIN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
include(cmake/install.cmake)

# The kernels and the parts of core that their self-tests reach, for 64-bit Arm.
cmake_minimum_required(VERSION 3.22)
project(selftest-neon VERSION 0 LANGUAGES C)
set(PROJECT_SOURCE_DIR ${CMAKE_CURRENT_SOURCE_DIR}/../../..)
include(${PROJECT_SOURCE_DIR}/cmake/compiler.cmake)

akin_sources(sources core/base core/compute core/cpu core/selftest core/vectors)
list(FILTER sources EXCLUDE REGEX "/(blas|log)\\.c$")
akin_sources(features core/density core/index/kmeans core/query)
add_library(features STATIC ${features})
target_compile_options(features PRIVATE -O0 -ffunction-sections -fdata-sections)

add_executable(selftest-neon ../selftest_main.c ../plain_blas.c ../plain_log.c ${sources})
target_link_libraries(selftest-neon PRIVATE features m)
# The self-test keeps its vectors in memory, so it never calls core/store, which is left out.
# A dynamic loader would refuse the symbols that this leaves undefined.
target_link_options(selftest-neon PRIVATE
  -static -Wl,--gc-sections,--unresolved-symbols=ignore-in-object-files)

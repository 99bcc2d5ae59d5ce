# The self-test for instruction sets that this machine may lack. tests/parity runs both programs.
if(AKIN_SANITIZE OR NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
  return()
endif()

# AVX-512, carried out by SIMDe. These objects come first, so they replace those of akin_cpu.
find_path(SIMDE_FOLDER simde/x86/avx512/dpbusd.h)
if(SIMDE_FOLDER)
  file(GLOB_RECURSE wide CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/core/cpu/*_avx512.c)
  add_library(simde_kernels OBJECT ${wide} ${PROJECT_SOURCE_DIR}/core/cpu/cpu.c)
  target_include_directories(simde_kernels SYSTEM PRIVATE simde)
  target_compile_options(simde_kernels PRIVATE -O1 -Wno-psabi)
  target_compile_definitions(simde_kernels PRIVATE AKIN_EMULATED_AVX512)
  set_target_properties(simde_kernels PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  add_executable(selftest-avx512 selftest_main.c)
  target_link_libraries(selftest-avx512 PRIVATE simde_kernels akin_core)
endif()

# NEON, cross-compiled to run under qemu-user.
find_program(ARM_COMPILER aarch64-linux-gnu-gcc)
if(ARM_COMPILER)
  include(ExternalProject)
  ExternalProject_Add(selftest-neon
    SOURCE_DIR ${CMAKE_CURRENT_SOURCE_DIR}/arm
    CMAKE_ARGS -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64
               -DCMAKE_C_COMPILER=${ARM_COMPILER} -DCMAKE_BUILD_TYPE=Release
               -DCMAKE_RUNTIME_OUTPUT_DIRECTORY=${PROJECT_BINARY_DIR}
    BUILD_ALWAYS ON
    INSTALL_COMMAND "")
endif()

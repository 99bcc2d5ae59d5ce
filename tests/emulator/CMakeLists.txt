# gpu/ compiled as C++ against an emulated CUDA. Its fibers need x86-64, and confuse sanitizers.
if(AKIN_SANITIZE OR NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64" OR NOT CMAKE_C_COMPILER_ID STREQUAL GNU)
  return()
endif()
enable_language(CXX)

# ThreadSanitizer's instrumentation calls accesses.cpp; its runtime is not linked.
file(GLOB_RECURSE kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/gpu/*.cu)
set(checks
  -fsanitize=thread,alignment -fsanitize-undefined-trap-on-error
  --param=tsan-instrument-func-entry-exit=0 --param=tsan-distinguish-volatile=1)
set_source_files_properties(${kernels} mistakes.cu PROPERTIES
  LANGUAGE CXX COMPILE_OPTIONS "-xc++;${checks}")

file(GLOB emulator CONFIGURE_DEPENDS *.cpp)
set(streams ${PROJECT_SOURCE_DIR}/gpu/stream.cu)
list(REMOVE_ITEM kernels ${streams})
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

add_library(emulator OBJECT ${emulator} ${streams})
target_include_directories(emulator SYSTEM PUBLIC include)
target_compile_options(emulator PUBLIC
  -O2 -g1 -std=gnu++17 -fno-strict-aliasing -fcf-protection=none -Wno-unknown-pragmas
  -Wno-maybe-uninitialized)
set_target_properties(emulator PROPERTIES POSITION_INDEPENDENT_CODE ON)

add_library(emulated-gpu MODULE ${kernels})
target_link_libraries(emulated-gpu PRIVATE emulator)
target_link_options(emulated-gpu PRIVATE -Wl,-Bsymbolic-functions)
set_target_properties(emulated-gpu PROPERTIES PREFIX "")

add_executable(emulator-mistakes mistakes.cu)
target_link_libraries(emulator-mistakes PRIVATE emulator akin_base)

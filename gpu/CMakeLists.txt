# The CUDA back end. Without nvcc it is left out, and the daemon says so at start-up.
include(CheckLanguage)
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  message(STATUS "nvcc was not found: building without the GPU module")
  return()
endif()

# Named, because `native` needs a GPU at build time. Later cards compile the PTX of sm_90.
if(NOT CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
endif()
set(CMAKE_CUDA_STANDARD 17)
enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cu)
add_library(akin-gpu MODULE ${sources})
target_link_libraries(akin-gpu PRIVATE CUDA::cublas)
# No contraction, as on the CPU: scores must be the same bits on both.
target_compile_options(akin-gpu PRIVATE
  -fmad=false -lineinfo --expt-relaxed-constexpr -Werror=all-warnings
  -Xcompiler=-Wall,-Wextra,-Werror,-ffp-contract=off)
set_target_properties(akin-gpu PROPERTIES PREFIX "" INSTALL_RPATH_USE_LINK_PATH ON)

# The CUDA back end. Without nvcc it is left out, and the daemon says so at start-up.
option(AKIN_FORBID_SPILLS "Fail if a GPU kernel spills registers, which varies with nvcc" OFF)

include(CheckLanguage)
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  message(STATUS "nvcc was not found: building without the GPU module")
  return()
endif()

if(NOT CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES OFF)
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
  -Xcompiler=-Wall,-Wextra,-Werror,-ffp-contract=off
  $<$<BOOL:${AKIN_FORBID_SPILLS}>:-Xptxas=--warn-on-spills>)
set_target_properties(akin-gpu PROPERTIES PREFIX "" INSTALL_RPATH_USE_LINK_PATH ON)

# Named, because `native` needs a GPU at build time. The newest are assembled from the PTX of
# sm_90, which spares compiling the source again. Cards not named here compile that PTX themselves.
if(NOT CMAKE_CUDA_ARCHITECTURES)
  set(from_90 sm_90,compute_90)
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.8)
    string(APPEND from_90 ,sm_100,sm_120)
  endif()
  target_compile_options(akin-gpu PRIVATE
    -gencode=arch=compute_75,code=sm_75 -gencode=arch=compute_80,code=sm_80
    -gencode=arch=compute_90,code=[${from_90}])
endif()

# Flags, and the function that turns folders into a library.
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_FLAGS_RELEASE "-O2 -g1")

include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE AKIN_VERSION="${PROJECT_VERSION}")
# No contraction: a score's rounding must not depend on what the compiler fuses.
add_compile_options(
  "$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Werror;-ffp-contract=off;-fno-math-errno>")

if(AKIN_SANITIZE)
  set(CMAKE_C_FLAGS_RELEASE "-O1 -g1")
  add_compile_options(-fsanitize=${AKIN_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${AKIN_SANITIZE})
endif()

set(AKIN_FLAGS_avx2 -mavx2 -mfma -mf16c -mbmi -mbmi2 -mpopcnt)
set(AKIN_FLAGS_avx512 ${AKIN_FLAGS_avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(AKIN_FOREIGN_SOURCES "_neon\\.c$")
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(AKIN_FOREIGN_SOURCES "_avx(2|512)\\.c$")
else()
  set(AKIN_FOREIGN_SOURCES "_(avx2|avx512|neon)\\.c$")
endif()

# Sets `out` to the C files under the folders, giving each the flags of its instruction set.
function(akin_sources out)
  list(TRANSFORM ARGN REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/\\1/*.c" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  list(FILTER sources EXCLUDE REGEX "${AKIN_FOREIGN_SOURCES}")
  foreach(source ${sources})
    if(source MATCHES "_(avx2|avx512)\\.c$")
      set_property(SOURCE ${source} PROPERTY COMPILE_OPTIONS ${AKIN_FLAGS_${CMAKE_MATCH_1}})
    endif()
  endforeach()
  set(${out} ${sources} PARENT_SCOPE)
endfunction()

function(akin_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "FOLDERS;USES")
  akin_sources(sources ${layer_FOLDERS})
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${layer_USES})
endfunction()

# One program holds every target. run.sh builds it around libFuzzer; ordinary builds replay the corpus.
option(AKIN_FUZZ "Link the fuzz targets with libFuzzer (needs clang)" OFF)

file(GLOB targets CONFIGURE_DEPENDS targets/*.c)
add_executable(akin-fuzz fuzz.c ${targets})
target_link_libraries(akin-fuzz PRIVATE akin_server)

if(AKIN_FUZZ)
  target_link_options(akin-fuzz PRIVATE -fsanitize=fuzzer)
else()
  target_sources(akin-fuzz PRIVATE replay.c)
  file(GLOB corpora CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/corpus corpus/*)
  foreach(name ${corpora})
    add_test(NAME fuzz_${name} COMMAND akin-fuzz ${CMAKE_CURRENT_SOURCE_DIR}/corpus/${name})
    set_tests_properties(fuzz_${name} PROPERTIES ENVIRONMENT AKIN_FUZZ_TARGET=${name})
  endforeach()
endif()

pkg_check_modules(check REQUIRED IMPORTED_TARGET check)

# Each unit/test_*.c is a program of its own.
add_library(unit_main STATIC unit/unit.c)
target_link_libraries(unit_main PUBLIC akin_server PkgConfig::check)
file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE unit_main)
  set_target_properties(${name} PROPERTIES
    ENABLE_EXPORTS ON RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME ${name} COMMAND ${name})
endforeach()

foreach(folder cross emulator fake faults fuzz)
  add_subdirectory(${folder})
endforeach()

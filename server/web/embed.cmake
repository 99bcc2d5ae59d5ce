# Turns the dashboard's files and the API's description into the table that web_files.h declares.
file(GLOB web_paths CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.html ${CMAKE_CURRENT_LIST_DIR}/*.css
     ${CMAKE_CURRENT_LIST_DIR}/*.js ${CMAKE_CURRENT_LIST_DIR}/*.svg ${CMAKE_CURRENT_LIST_DIR}/openapi/*.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${web_paths})

set(web_rows "")
foreach(path ${web_paths})
  cmake_path(RELATIVE_PATH path BASE_DIRECTORY ${CMAKE_CURRENT_LIST_DIR} OUTPUT_VARIABLE name)
  file(SIZE ${path} size)
  file(READ ${path} hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  string(APPEND web_rows "    {\"${name}\", {\"${escaped}\", ${size}}},\n")
endforeach()

file(CONFIGURE OUTPUT web_files.c CONTENT [[
#include "server/web/web_files.h"

const web_file web_files[] = {
@web_rows@    {0}};
]])
target_sources(akin_server PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/web_files.c)

# Runs at install time: the manual page, whose settings come from `akin --help`, and /etc.
execute_process(COMMAND ${AKIN_EXECUTABLE} --help OUTPUT_VARIABLE help COMMAND_ERROR_IS_FATAL ANY)
string(REGEX REPLACE ".*\nSettings:" "" settings "${help}")
string(REGEX REPLACE "\n  (--[^\n]*)\n +" "\n.TP\n.B \\1\n" settings "${settings}")
string(REPLACE "-" "\\-" settings "${settings}")
string(STRIP "${settings}" AKIN_SETTINGS)

set(prefix "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}")
configure_file(${AKIN_SOURCE}/deploy/akin.1.in ${prefix}/share/man/man1/akin.1 @ONLY)
list(APPEND CMAKE_INSTALL_MANIFEST_FILES ${CMAKE_INSTALL_PREFIX}/share/man/man1/akin.1)

# The /etc beside a /usr, as in the package. Settings that are there already are kept.
if(prefix MATCHES "^(.*)/usr$")
  set(etc "${CMAKE_MATCH_1}/etc/akin")
  if(NOT EXISTS ${etc}/akin.conf)
    file(COPY ${AKIN_SOURCE}/config/akin.conf DESTINATION ${etc})
  endif()
endif()

# The docs link to files of the source tree. Those that are installed are found where they went, and
# the others are only named.
file(GLOB pages ${prefix}/share/doc/akin/*.md ${prefix}/share/doc/akin/docs/*.md)
foreach(page ${pages})
  cmake_path(GET page PARENT_PATH folder)
  file(READ ${page} text)
  string(REGEX REPLACE "]\\(\\.\\./(config|deploy)/(akin\\.conf|prometheus)" "](../../../akin/\\2"
         text "${text}")
  string(REGEX MATCHALL "\\([^():# ]+[#)]" targets "${text}")
  foreach(target ${targets})
    string(REGEX REPLACE "^.(.*).$" "\\1" target "${target}")
    if(target MATCHES "^[-_./A-Za-z0-9]+$" AND NOT EXISTS ${folder}/${target})
      string(REGEX REPLACE "^\\.\\./" "" source "${target}")
      string(REGEX REPLACE "\\[([^]]*)]\\(${target}(#[^)]*)?\\)" "\\1 (`${source}` in the source)"
             text "${text}")
      string(REPLACE "${source} (`${source}` in" "`${source}` (in" text "${text}")
    endif()
  endforeach()
  file(WRITE ${page} "${text}")
endforeach()

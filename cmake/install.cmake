# What `cmake --install` copies, and the .deb that `cpack` makes of it.
install(TARGETS akin RUNTIME DESTINATION bin)
if(TARGET akin-gpu)
  # Always lib/, whatever the distribution's habit, because the daemon looks there.
  install(TARGETS akin-gpu LIBRARY DESTINATION lib/akin OPTIONAL)
endif()
install(FILES config/akin.conf DESTINATION share/akin)
install(FILES deploy/akin.service DESTINATION lib/systemd/system)
install(DIRECTORY deploy/prometheus DESTINATION share/akin)
install(DIRECTORY docs DESTINATION share/doc/akin PATTERN __pycache__ EXCLUDE)
install(FILES README.md DESTINATION share/doc/akin)

install(CODE "
  set(AKIN_EXECUTABLE \"$<TARGET_FILE:akin>\")
  set(AKIN_SOURCE \"${PROJECT_SOURCE_DIR}\")
  set(AKIN_VERSION ${PROJECT_VERSION})")
install(SCRIPT cmake/install_generated.cmake)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The akin developers <akin@localhost>")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "similarity search daemon for the GPU and the CPU")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "Serves exact nearest-neighbour, tree-leaf and kernel density queries over HTTP.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# The other builds of OpenBLAS are unsafe or slow when several threads call them.
set(CPACK_DEBIAN_PACKAGE_DEPENDS libopenblas0-pthread)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_BINARY_DIR}/conffiles)
file(WRITE ${PROJECT_BINARY_DIR}/conffiles "/etc/akin/akin.conf\n")
include(CPack)

pkg_check_modules(gnutls REQUIRED IMPORTED_TARGET gnutls)

akin_layer(akin_config FOLDERS config USES akin_base PkgConfig::inih)
akin_layer(akin_server
  FOLDERS server/demo server/formats server/http server/routes server/status
  USES akin_core PkgConfig::gnutls PkgConfig::libmicrohttpd PkgConfig::libuv PkgConfig::zlib)

include(web/embed.cmake)

add_executable(akin adoption.c main.c startup.c trimmer.c)
target_link_libraries(akin PRIVATE akin_server akin_config)
# The GPU module calls back into the executable.
set_target_properties(akin PROPERTIES ENABLE_EXPORTS ON)

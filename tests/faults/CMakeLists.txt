# The daemon, with injector.c between it and the system.
get_target_property(sources akin SOURCES)
list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/server/)
add_executable(akin-faulty injector.c sync_recorder.c ${sources})
target_link_libraries(akin-faulty PRIVATE akin_server akin_config)
target_link_options(akin-faulty PRIVATE
  LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=posix_memalign,--wrap=pthread_create)
set_target_properties(akin-faulty PROPERTIES ENABLE_EXPORTS ON)

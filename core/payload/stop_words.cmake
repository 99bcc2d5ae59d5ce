# Compiles stop_words.txt in, as the text that stop_words.c reads.
set(stop_words_path ${CMAKE_CURRENT_LIST_DIR}/stop_words.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${stop_words_path})
file(READ ${stop_words_path} hex HEX)
string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
file(CONFIGURE OUTPUT stop_words_text.c CONTENT "const char stop_words_text[] = \"@escaped@\";\n")
target_sources(akin_payload PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/stop_words_text.c)

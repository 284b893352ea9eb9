# Writes the table of files.h. A change to any of the console's files makes CMake run again.
set(type.html "text/html; charset=utf-8")
set(type.css "text/css; charset=utf-8")
set(type.js "text/javascript; charset=utf-8")
set(type.svg "image/svg+xml")

file(GLOB names RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.html *.css *.js *.svg)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${names})

set(rows "")
foreach(name ${names})
  get_filename_component(extension ${name} LAST_EXT)
  string(REPLACE index.html "" path /${name})
  file(SIZE ${CMAKE_CURRENT_SOURCE_DIR}/${name} size)
  file(READ ${name} hex HEX)
  string(REGEX REPLACE ".." "0x\\0," bytes ${hex})
  string(APPEND rows
    "{\"${path}\", \"${type${extension}}\", (const unsigned char[]){${bytes}}, ${size}},\n")
endforeach()

file(CONFIGURE OUTPUT files.c CONTENT [[
#include "console/files.h"
const struct console_file console_files[] = {
@rows@{NULL, NULL, NULL, 0}};
]] @ONLY)
target_sources(ringlane_broker_core PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/files.c)

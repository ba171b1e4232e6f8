# Writes a source file that defines page_file(), with the text of every file in a folder.
function(embed_page_files folder output)
  file(GLOB paths CONFIGURE_DEPENDS ${folder}/*)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${paths})
  foreach(path IN LISTS paths)
    cmake_path(GET path FILENAME name)
    file(READ ${path} text)
    string(APPEND entries "{\"${name}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT ${output} @ONLY CONTENT [[
#include <map>

#include "daemon/report/page_files.h"

std::string_view gpusoak::page_file(std::string_view name) {
  static const std::map<std::string_view, std::string_view> files = {
@entries@};
  return files.at(name);
}
]])
endfunction()

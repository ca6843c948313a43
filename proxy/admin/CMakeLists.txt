target_compile_definitions(rmproxy_admin PRIVATE RMPROXY_VERSION="${PROJECT_VERSION}")
target_link_libraries(rmproxy_admin PRIVATE Boost::url)

# Each file of the page becomes a raw string literal.
file(GLOB page_files CONFIGURE_DEPENDS page/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_files})
foreach(file IN LISTS page_files)
  cmake_path(GET file FILENAME name)
  file(READ ${file} content)
  string(APPEND cases "  if (name == \"${name}\") return R\"page_file(${content})page_file\";\n")
endforeach()
file(CONFIGURE OUTPUT page.cpp @ONLY CONTENT [[
#include "proxy/admin/page.h"

std::string_view rmproxy::admin::page_file(std::string_view name) {
@cases@  return {};
}
]])
target_sources(rmproxy_admin PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/page.cpp)

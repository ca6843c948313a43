# rmproxy_component(FOLDER [HOT] [LAYERS sub-folders...] [FORBIDS headers...]
#                   USES targets... PRIVATELY targets...)
#
# Makes the library rmproxy::NAME from the sources in FOLDER, whose last part is NAME. A
# CMakeLists.txt in FOLDER adds whatever else that component needs. Every message passes through
# one that is HOT, so it follows RMPROXY_PROFILE.
#
# `.ci/lint layers` holds includes to what is stated here. A component may include those that it
# USES, and what they use. Its LAYERS come lowest first: each may include itself and those before
# it, and the files in FOLDER itself may include all. None of its files may reach a header that it
# FORBIDS, even through another.
function(rmproxy_component folder)
  cmake_parse_arguments(ARG "HOT" "" "LAYERS;FORBIDS;USES;PRIVATELY" ${ARGN})
  cmake_path(GET folder FILENAME name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp ${folder}/*.h)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")

  add_library(rmproxy_${name} STATIC ${sources})
  add_library(rmproxy::${name} ALIAS rmproxy_${name})
  set_target_properties(rmproxy_${name} PROPERTIES LINKER_LANGUAGE CXX ${RMPROXY_UNITY})
  target_include_directories(rmproxy_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_compile_options(rmproxy_${name} PRIVATE ${RMPROXY_WARNINGS}
                         "$<$<BOOL:${ARG_HOT}>:${RMPROXY_PROFILE_OPTIONS}>")
  target_link_libraries(rmproxy_${name} PUBLIC ${ARG_USES} PRIVATE ${ARG_PRIVATELY})

  if(EXISTS ${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endfunction()

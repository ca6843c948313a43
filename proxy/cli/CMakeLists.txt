target_compile_definitions(rmproxy_cli PRIVATE RMPROXY_VERSION="${PROJECT_VERSION}")

add_executable(rmproxy main.cpp)
target_link_libraries(rmproxy PRIVATE rmproxy::cli)
set_target_properties(rmproxy PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

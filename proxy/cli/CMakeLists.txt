target_compile_definitions(rmproxy_cli PRIVATE RMPROXY_VERSION="${PROJECT_VERSION}")

add_executable(rmproxy main.cpp)
target_link_libraries(rmproxy PRIVATE rmproxy::cli)
set_target_properties(rmproxy PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Most allocations outlive a commit, which glibc's allocator is slow at. A sanitizer brings its own.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  find_library(MIMALLOC mimalloc REQUIRED)
  target_link_libraries(rmproxy PRIVATE ${MIMALLOC})
endif()

# One translation unit, since its sources all include the same heavy headers.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(simulate ${sources} ../store/memory_database.cpp)
set_target_properties(simulate PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(simulate PRIVATE ${RMPROXY_WARNINGS} $<$<CONFIG:Release>:-O1>)
target_link_libraries(simulate PRIVATE rmproxy::core)

add_test(NAME simulation COMMAND simulate 1 $<IF:$<CONFIG:Release>,3000,200>)
set_tests_properties(simulation PROPERTIES TIMEOUT 600)

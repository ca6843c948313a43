# One translation unit, since its sources all include the same heavy headers.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/(main|.*_test)\\.cpp$")
add_library(simulation STATIC ${sources} ../store/memory_database.cpp)
set_target_properties(simulation PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(simulation PUBLIC ${RMPROXY_WARNINGS} PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(simulation PUBLIC rmproxy::channel)

add_executable(simulate main.cpp)
target_link_libraries(simulate PRIVATE simulation)
add_test(NAME simulation COMMAND simulate 1 $<IF:$<CONFIG:Release>,3000,200>)
set_tests_properties(simulation PROPERTIES TIMEOUT 600)

# What takes too long in real time, such as an hour's outage.
add_executable(outage_tests idle_test.cpp outage_test.cpp restore_test.cpp)
target_compile_options(outage_tests PRIVATE -O0)
target_link_libraries(outage_tests PRIVATE simulation GTest::gmock_main)
add_test(NAME outages COMMAND outage_tests)

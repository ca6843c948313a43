# Built by scripts/build and scripts/bench only.
add_executable(bench_traffic EXCLUDE_FROM_ALL traffic.cpp messages.cpp)
target_compile_options(bench_traffic PRIVATE ${RMPROXY_WARNINGS} -O2)
target_link_libraries(bench_traffic PRIVATE Boost::headers CLI11::CLI11 fmt::fmt)

add_library(slow_disk MODULE EXCLUDE_FROM_ALL slow_disk.cpp)
target_compile_options(slow_disk PRIVATE ${RMPROXY_WARNINGS})
add_dependencies(bench_traffic slow_disk)

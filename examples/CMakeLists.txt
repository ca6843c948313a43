# One orders program for each binding style. The target "examples" builds both.

if(NOT RMPROXY_TESTS)
  set_property(DIRECTORY PROPERTY EXCLUDE_FROM_ALL ON)
endif()
add_custom_target(examples)

# The tests use these programs as peers; the sanitizers are there to watch the proxy.
add_compile_options(-fno-sanitize=all)
add_link_options(-fno-sanitize=all)

function(orders_example style wsdl)
  rmproxy_gsoap(orders_${style}_bindings ${wsdl})
  add_executable(orders-${style} main.cpp client.cpp service.cpp ${style}.cpp)
  target_compile_options(orders-${style} PRIVATE ${RMPROXY_WARNINGS})
  target_link_libraries(orders-${style} PRIVATE orders_${style}_bindings Threads::Threads)
  add_dependencies(examples orders-${style})
endfunction()

orders_example(document orders.wsdl)
orders_example(rpc orders-rpc.wsdl)

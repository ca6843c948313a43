# The libFuzzer targets. scripts/fuzz builds them, with Clang and the sanitizers.
function(rmproxy_fuzzer name)
  add_executable(${name}_fuzzer ${name}_fuzzer.cpp)
  target_link_libraries(${name}_fuzzer PRIVATE ${ARGN})
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
endfunction()

rmproxy_fuzzer(envelope rmproxy::soap)
rmproxy_fuzzer(policy rmproxy::policy)
rmproxy_fuzzer(rm rmproxy::rm)
rmproxy_fuzzer(wss rmproxy::wss OpenSSL::Crypto)

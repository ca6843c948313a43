target_link_libraries(rmproxy_config PRIVATE OpenSSL::Crypto)

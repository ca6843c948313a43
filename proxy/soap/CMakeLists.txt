target_link_libraries(rmproxy_soap PRIVATE OpenSSL::Crypto)  # For base64.

cmake_minimum_required(VERSION 3.25)
project(rmproxy VERSION 0.1.0 DESCRIPTION "A durable WS-ReliableMessaging proxy" LANGUAGES C CXX)

option(RMPROXY_TESTS "Build the tests, the examples and the test peers" OFF)
option(RMPROXY_FUZZERS "Build the libFuzzer targets, as scripts/fuzz does" OFF)
option(RMPROXY_WERROR "Treat compiler warnings as errors" OFF)
set(RMPROXY_PROFILE "" CACHE STRING "record or use a profile, as scripts/build does in turn")

include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)
include(cmake/components.cmake)
add_subdirectory(generated)

# Each component may use only those that it names, as `.ci/lint layers` checks.
rmproxy_component(base USES fmt::fmt PRIVATELY spdlog::spdlog Boost::url OpenSSL::Crypto)
rmproxy_component(policy USES rmproxy::base PRIVATELY LibXml2::LibXml2 Boost::url Boost::json)
rmproxy_component(store HOT USES rmproxy::base PRIVATELY PkgConfig::xxhash Threads::Threads)
rmproxy_component(store/sql HOT USES rmproxy::store)
rmproxy_component(store/redo HOT USES rmproxy::store PRIVATELY SQLite::SQLite3)
rmproxy_component(store/audit HOT USES rmproxy::store)
rmproxy_component(store/sqlite HOT USES rmproxy::audit rmproxy::sql rmproxy::redo PRIVATELY SQLite::SQLite3)
rmproxy_component(store/postgres HOT USES rmproxy::sqlite PRIVATELY PostgreSQL::PostgreSQL)
rmproxy_component(proxy/soap HOT USES rmproxy::base
                  PRIVATELY Boost::url ICU::uc LibXml2::LibXml2 Poco::Net ZLIB::ZLIB)
rmproxy_component(proxy/rm HOT USES rmproxy::soap)
rmproxy_component(proxy/routing USES rmproxy::soap PRIVATELY LibXml2::LibXml2)
rmproxy_component(proxy/security USES rmproxy::soap
                  PRIVATELY OpenSSL::Crypto Boost::headers Boost::url Boost::json ${CJOSE_LIBRARY})
rmproxy_component(proxy/wss HOT USES rmproxy::policy rmproxy::security
                  PRIVATELY Boost::headers LibXml2::LibXml2 OpenSSL::Crypto)
rmproxy_component(proxy/secrets USES rmproxy::security)
rmproxy_component(proxy/core HOT LAYERS runtime deliveries egress source destination pubsub ingress
                  FORBIDS base/http.h
                  USES rmproxy::rm rmproxy::routing rmproxy::secrets rmproxy::audit)
rmproxy_component(proxy/channel HOT USES rmproxy::core rmproxy::wss)
rmproxy_component(proxy/net HOT USES rmproxy::base PRIVATELY OpenSSL::SSL Threads::Threads)
rmproxy_component(proxy/gss USES rmproxy::base PRIVATELY PkgConfig::gssapi)
rmproxy_component(proxy/negotiate USES rmproxy::gss rmproxy::net rmproxy::security)
rmproxy_component(proxy/options USES rmproxy::channel rmproxy::negotiate rmproxy::net)
rmproxy_component(proxy/engine HOT USES rmproxy::options rmproxy::postgres)
rmproxy_component(proxy/config USES rmproxy::options rmproxy::policy rmproxy::postgres
                  PRIVATELY tomlplusplus::tomlplusplus)
rmproxy_component(proxy/discovery USES rmproxy::config PRIVATELY Boost::headers)
rmproxy_component(proxy/cluster USES rmproxy::engine)
rmproxy_component(proxy/tracking USES rmproxy::engine)
rmproxy_component(proxy/admin USES rmproxy::cluster PRIVATELY Boost::json)
rmproxy_component(proxy/cli USES rmproxy::admin rmproxy::discovery rmproxy::tracking
                  PRIVATELY CLI11::CLI11 Boost::json)

include(cmake/packaging.cmake)

add_subdirectory(examples)
add_subdirectory(tests/bench)
if(RMPROXY_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(RMPROXY_FUZZERS)
  add_subdirectory(tests/fuzz)
endif()

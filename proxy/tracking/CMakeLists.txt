rmproxy_gsoap(tracking_bindings tracking.wsdl)
target_link_libraries(rmproxy_tracking PRIVATE tracking_bindings)

# The service publishes the contract that it was built from.
set(contract ${PROJECT_SOURCE_DIR}/wsdl/tracking.wsdl)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${contract})
file(READ ${contract} text)
file(CONFIGURE OUTPUT tracking_wsdl.inc CONTENT "R\"wsdl(@text@)wsdl\"\n" @ONLY)
target_include_directories(rmproxy_tracking PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

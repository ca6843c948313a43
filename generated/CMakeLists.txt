# rmproxy_gsoap(TARGET WSDL)
#
# Makes the library TARGET from a contract in wsdl/: its types, client stubs and server skeletons.
# Users include "soapH.h" and, in one file of each program, the binding's ".nsmap". The code goes
# to the build tree, as it is tied to one gSOAP version.

find_program(WSDL2H wsdl2h REQUIRED)
find_program(SOAPCPP2 soapcpp2 REQUIRED)
find_path(GSOAP_IMPORTS soap12.h PATH_SUFFIXES share/gsoap/import REQUIRED)
pkg_check_modules(gsoap REQUIRED IMPORTED_TARGET GLOBAL gsoap++)

function(rmproxy_gsoap target wsdl)
  set(contract ${PROJECT_SOURCE_DIR}/wsdl/${wsdl})
  set(typemap ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/typemap.dat)
  set(folder ${PROJECT_BINARY_DIR}/generated/${target})
  set(sources ${folder}/soapC.cpp ${folder}/soapClient.cpp ${folder}/soapServer.cpp)
  file(MAKE_DIRECTORY ${folder})

  # Both tools report success on stderr, so their output is shown only when they fail.
  set(quietly sh -c [[log=$("$@" 2>&1) || ! echo "$log"]] quietly)
  add_custom_command(
    OUTPUT ${sources} ${folder}/soapH.h ${folder}/soapStub.h
    COMMAND ${quietly} ${WSDL2H} -c++11 -t ${typemap} -o contract.h ${contract}
    COMMAND ${quietly} ${SOAPCPP2} -c++11 -L -w -x -I${GSOAP_IMPORTS} contract.h
    DEPENDS ${contract} ${typemap} ${WSDL2H} ${SOAPCPP2}
    WORKING_DIRECTORY ${folder}
    COMMENT "Generating gSOAP bindings for ${wsdl}"
    VERBATIM)

  add_library(${target} STATIC ${sources})
  target_include_directories(${target} SYSTEM PUBLIC ${folder})
  target_link_libraries(${target} PUBLIC PkgConfig::gsoap)
endfunction()

# Language, warnings and build speed.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -fno-plt -DNDEBUG")
set(CMAKE_CXX_FLAGS_DEBUG "-O0 -g1 -D_GLIBCXX_ASSERTIONS")

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_C_COMPILER_LAUNCHER ${CCACHE})
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

# Designated initialisers leave fields at their defaults on purpose, and GCC 12 reports -Wrestrict,
# -Wstringop-overflow and -Wmaybe-uninitialized inside std::string and std::optional. It also takes
# the sources of a unity build for headers (-Wsubobject-linkage).
set(RMPROXY_WARNINGS -Wall -Wextra -Wno-missing-field-initializers
    $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-stringop-overflow -Wno-maybe-uninitialized>
    $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>
    $<$<BOOL:${RMPROXY_WERROR}>:-Werror>)

# scripts/build records where a busy proxy spends its time, and then compiles with that knowledge.
# A function that was edited since, or never ran, is compiled as if there were no profile.
# By default GCC stops inlining part of the way through, and then calls even a string's move.
set(more_inlining --param=early-inlining-insns=14 --param=inline-unit-growth=200
    --param=max-inline-insns-auto=40)
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  set(RMPROXY_PROFILE_OPTIONS)
elseif(RMPROXY_PROFILE STREQUAL "record")
  set(RMPROXY_PROFILE_OPTIONS -fprofile-generate ${more_inlining})
  add_link_options(-fprofile-generate)
elseif(RMPROXY_PROFILE STREQUAL "use")
  # Warnings count while recording: here they would depend on the traffic of that run.
  set(RMPROXY_PROFILE_OPTIONS -fprofile-use -fprofile-correction -fprofile-partial-training
      ${more_inlining} -flto=auto -Wno-error -Wno-coverage-mismatch)
  add_link_options(-flto=auto -Wno-stringop-overflow)
endif()

# Several sources to a compilation halve the time of a whole build, and let the compiler inline
# across files. A debug build is for editing, where one source at a time is quicker.
if(NOT DEFINED CMAKE_UNITY_BUILD AND NOT CMAKE_BUILD_TYPE STREQUAL "Debug")
  set(RMPROXY_UNITY UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 12)
endif()

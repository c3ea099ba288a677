cmake_minimum_required(VERSION 3.21)
project(worldmesh VERSION 0.1.0 LANGUAGES C)

option(WORLDMESH_QUIC "Build worldmesh::quic, the transport on ngtcp2" ON)
option(WORLDMESH_TESTS "Build the tests, and everything with the sanitizers" OFF)
set(WORLDMESH_TLS_SOURCE "${CMAKE_CURRENT_SOURCE_DIR}/quic/tls_gnutls.c" CACHE FILEPATH "The file that implements quic/tls.h")
set(WORLDMESH_TLS_PACKAGES "libngtcp2_crypto_gnutls;gnutls" CACHE STRING "The pkg-config packages that it needs")

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(CMAKE_C_COMPILER_ID MATCHES "GNU|Clang")
  add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes)
endif()

function(worldmesh_library target name)
  add_library(worldmesh::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  target_include_directories(${target} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  install(TARGETS ${target} EXPORT worldmesh)
endfunction()

file(GLOB core_sources CONFIGURE_DEPENDS src/*.c)
add_library(worldmesh STATIC ${core_sources})
worldmesh_library(worldmesh core)
if(UNIX)
  target_link_libraries(worldmesh PUBLIC m)
endif()

# It is a shared library so that other languages can load it, and it does not need the core.
if(WORLDMESH_QUIC)
  if(NOT UNIX)
    message(FATAL_ERROR "worldmesh::quic needs POSIX sockets: set WORLDMESH_QUIC=OFF, and give the client your own wm_transport")
  endif()
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(NGTCP2 REQUIRED IMPORTED_TARGET libngtcp2>=0.12 ${WORLDMESH_TLS_PACKAGES})
  add_library(worldmesh_quic SHARED
    quic/connection.c quic/queue.c quic/send.c quic/system_posix.c quic/transport.c ${WORLDMESH_TLS_SOURCE})
  worldmesh_library(worldmesh_quic quic)
  target_include_directories(worldmesh_quic PRIVATE quic)
  target_link_libraries(worldmesh_quic PRIVATE PkgConfig::NGTCP2)
  set_target_properties(worldmesh_quic PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/worldmesh)
write_basic_package_version_file(worldmesh-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES include/worldmesh.h TYPE INCLUDE)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/worldmesh-config-version.cmake DESTINATION ${package_dir})
install(EXPORT worldmesh NAMESPACE worldmesh:: FILE worldmesh-config.cmake DESTINATION ${package_dir})

if(WORLDMESH_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()

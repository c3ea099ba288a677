set(vectors ${PROJECT_SOURCE_DIR}/../../docs/vectors.json)
set(terrain ${PROJECT_SOURCE_DIR}/../../transport/web/test/terrain.json)
set(WORLDMESH_FUZZ_RUNS 4000 CACHE STRING "How many mutations the test fuzz tries")

# The core and all that links it run under the sanitizers, and the core reports to the fuzzer where it has been.
set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
foreach(library worldmesh worldmesh_quic)
  target_compile_options(${library} PUBLIC ${sanitizers})
  target_link_options(${library} PUBLIC ${sanitizers})
endforeach()
target_compile_options(worldmesh PRIVATE -fsanitize-coverage=trace-pc)

add_library(support OBJECT support.c)
target_include_directories(support PUBLIC ../src)
target_link_libraries(support PUBLIC worldmesh)
add_library(coverage OBJECT coverage.c)

foreach(program vectors_test client_test fuzz)
  add_executable(${program} ${program}.c)
  target_link_libraries(${program} PRIVATE support coverage)
endforeach()
add_test(NAME vectors COMMAND vectors_test ${vectors} ${terrain})
add_test(NAME client COMMAND client_test)
add_test(NAME fuzz COMMAND fuzz ${vectors} ${WORLDMESH_FUZZ_RUNS} 1)

# The Go tests in clients/ run it against real servers.
add_executable(player player.c)
target_link_libraries(player PRIVATE worldmesh worldmesh_quic coverage)

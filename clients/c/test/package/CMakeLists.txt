# A C++ project that finds the installed package, and the example beside it.
cmake_minimum_required(VERSION 3.21)
project(package_test CXX)

find_package(worldmesh 0.1 REQUIRED)

add_executable(package_test package_test.cpp)
target_compile_options(package_test PRIVATE -std=c++11 -Wall -Wextra -Wpedantic -Werror)
target_link_libraries(package_test PRIVATE worldmesh::core worldmesh::quic)

add_subdirectory(../../example example)

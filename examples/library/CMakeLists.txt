cmake_minimum_required(VERSION 3.21)
project(ends C)

find_package(tluforge 0.1 REQUIRED)
add_executable(ends ends.c)
target_link_libraries(ends PRIVATE tluforge::tluforge)

cmake_minimum_required(VERSION 3.18)
project(quota LANGUAGES C)

find_package(flowrun 0.1 REQUIRED)
add_executable(quota quota.c)
target_link_libraries(quota PRIVATE flowrun::flowrun)

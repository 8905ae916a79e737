cmake_minimum_required(VERSION 3.22)
project(own_policy LANGUAGES CXX)

find_package(gputwin 0.1 REQUIRED)
add_executable(own-policy main.cpp)
target_link_libraries(own-policy PRIVATE gputwin::gputwin)

# A user's project, which check.sh builds against the installed library.
cmake_minimum_required(VERSION 3.16)
project(user C)
find_package(streamplan 0.1 REQUIRED)

add_executable(cmake-shared dry_run.c)
target_link_libraries(cmake-shared streamplan::streamplan)
add_executable(cmake-static dry_run.c)
target_link_libraries(cmake-static streamplan::static)

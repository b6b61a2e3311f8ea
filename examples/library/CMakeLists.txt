cmake_minimum_required(VERSION 3.24)
project(own_score LANGUAGES CXX)

set(ONNXTUNE_GIT "" CACHE STRING "A git URL to fetch onnxtune from, instead of finding it installed")
if(ONNXTUNE_GIT)
  include(FetchContent)
  FetchContent_Declare(onnxtune GIT_REPOSITORY "${ONNXTUNE_GIT}" GIT_TAG main)
  FetchContent_MakeAvailable(onnxtune)
else()
  find_package(onnxtune REQUIRED)
endif()

add_executable(own_score own_score.cpp)
target_link_libraries(own_score PRIVATE onnxtune::onnxtune)

find_package(GTest REQUIRED CONFIG)
find_package(rapidcheck REQUIRED CONFIG)
include(GoogleTest)

# Optimising the tests takes longer than running them.
add_compile_options(-O0)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC onnxtune_core GTest::gmock_main)

file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS *_test.cpp)
file(GLOB cli_test_sources CONFIGURE_DEPENDS cli/*.cpp)
list(REMOVE_ITEM unit_sources ${cli_test_sources})

add_executable(unit_tests ${unit_sources} fuzz/parsers.cpp)
target_compile_definitions(unit_tests PRIVATE ONNXTUNE_ROOT="${PROJECT_SOURCE_DIR}")
target_link_libraries(unit_tests PRIVATE test_support ${onnxtune_objects} rapidcheck)
gtest_discover_tests(unit_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS unit)

# These run the program itself. Some need the shared models beside the checkout, and skip without.
add_executable(cli_tests ${cli_test_sources})
add_dependencies(cli_tests onnxtune_cli)
target_link_libraries(cli_tests PRIVATE test_support ${onnxtune_objects})
target_compile_definitions(cli_tests PRIVATE ONNXTUNE_PROGRAM="$<TARGET_FILE:onnxtune_cli>"
                                             ONNXTUNE_ROOT="${PROJECT_SOURCE_DIR}")
gtest_discover_tests(cli_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS cli)

# Here for the warnings and clang-tidy. tests/outside/package_test.py builds it as a user would.
add_executable(own_score_example ../examples/library/own_score.cpp)
target_link_libraries(own_score_example PRIVATE onnxtune)

if(ONNXTUNE_FUZZ)
  add_executable(fuzz_parsers fuzz/parsers.cpp)
  target_include_directories(fuzz_parsers PRIVATE .)
  target_link_libraries(fuzz_parsers PRIVATE ${onnxtune_objects} -fsanitize=fuzzer)
endif()

foreach(target test_support unit_tests cli_tests)
  unity_by_folder(${target})
endforeach()
# A folder of tests is small beside GoogleTest's headers, so two files hold them all.
foreach(source IN LISTS unit_sources)
  if(source MATCHES "/(api|quant|formats|tune|eval|diff|target)/[^/]*$")
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP upper)
  else()
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP lower)
  endif()
endforeach()
set_source_files_properties(fuzz/parsers.cpp PROPERTIES UNITY_GROUP lower)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME Tools.CheckLayers
         COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/tools/check_layers_test.py)
add_test(NAME Tools.CheckIncludes
         COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/tools/check_includes_test.py)

cmake_minimum_required(VERSION 3.18)
project(feedline LANGUAGES CXX)

option(FEEDLINE_IN_PLACE "Put the modules and their stubs into src/, and fail on warnings" OFF)
option(FEEDLINE_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# Fused multiply-adds would make results differ between machines.
set(FLAGS -Wall -Wextra -ffp-contract=off -fno-math-errno)
if(CMAKE_CXX_COMPILER_ID MATCHES Clang) # The kernels join booleans by & and | to spare branches.
  list(APPEND FLAGS -Wno-bitwise-instead-of-logical)
endif()
if(FEEDLINE_IN_PLACE)
  list(APPEND FLAGS -Werror)
endif()
if(FEEDLINE_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -g1 -O1)
  add_link_options(-fsanitize=address,undefined)
endif()

# Each folder of cpp/ is one module of feedline._native: its kernels and a bindings.cpp.
file(GLOB ALL_BINDINGS CONFIGURE_DEPENDS cpp/*/bindings.cpp)
foreach(bindings IN LISTS ALL_BINDINGS)
  get_filename_component(folder ${bindings} DIRECTORY)
  get_filename_component(module ${folder} NAME)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  nanobind_add_module(${module} STABLE_ABI NOMINSIZE PROTECT_STACK NB_SUPPRESS_WARNINGS
                      NB_DOMAIN feedline ${sources})
  target_include_directories(${module} PRIVATE cpp)
  target_compile_options(${module} PRIVATE ${FLAGS})
  install(TARGETS ${module} LIBRARY DESTINATION feedline/_native)
  if(FEEDLINE_IN_PLACE)
    set(native ${CMAKE_SOURCE_DIR}/src/feedline/_native)
    set_target_properties(${module} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${native})
    add_custom_command(TARGET ${module} POST_BUILD WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}/src
      COMMAND "${Python_EXECUTABLE}" -m nanobind.stubgen -q -i ${native} -m ${module}
              -o ${native}/${module}.pyi)
  endif()
endforeach()

# libFuzzer targets under AddressSanitizer and UBSan. They need clang; fuzz/run builds and runs them.
cmake_minimum_required(VERSION 3.18)
project(feedline_fuzz LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
add_compile_options(-O1 -g1 -ffp-contract=off -fno-sanitize-recover=all
                    -fsanitize=fuzzer-no-link,address,undefined -D_GLIBCXX_ASSERTIONS)
add_link_options(-fsanitize=fuzzer,address,undefined)
include_directories(../cpp)

file(GLOB kernels CONFIGURE_DEPENDS ../cpp/scan/*.cpp ../cpp/gather/*.cpp ../cpp/views/*.cpp)
list(FILTER kernels EXCLUDE REGEX "/bind[^/]*$")
add_library(kernels STATIC ${kernels})

# `scanners` tests the format that the variable FUZZ_TARGET names.
foreach(target scanners numbers csv json gather views)
  add_executable(${target} ${target}.cpp)
  target_link_libraries(${target} kernels)
endforeach()

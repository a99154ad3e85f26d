# One library for each instruction set, from the same sources. _library.py picks one when it runs.
cmake_minimum_required(VERSION 3.21)
project(rsajax NONE)

include(CheckLanguage)
check_language(CXX)
if(CMAKE_CXX_COMPILER)
  enable_language(CXX)
endif()
if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang" OR MSVC)
  message(WARNING "Neither GCC nor Clang was found, so rsajax will run on its slower xla back end.")
  return()
endif()

option(RSAJAX_STRICT "Treat warnings as errors" OFF)
find_package(Threads REQUIRED)
find_package(Python REQUIRED COMPONENTS Interpreter)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c "import importlib.util as u; print(u.find_spec('jaxlib').submodule_search_locations[0])"
  OUTPUT_VARIABLE JAXLIB OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

file(GLOB SOURCES CONFIGURE_DEPENDS *.cpp)
# Equal distances must stay equal, and a fused multiply-add would round a² + b² and b² + a² apart.
set_source_files_properties(distances.cpp reference.cpp fold.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)

function(add_instruction_set name)
  add_library(${name} MODULE ${SOURCES})
  target_compile_features(${name} PRIVATE cxx_std_17)
  target_compile_options(${name} PRIVATE -O2 -ffp-contract=fast -fno-math-errno -Wall -Wextra -Wshadow ${ARGN}
                                         $<$<BOOL:${RSAJAX_STRICT}>:-Werror>)
  target_include_directories(${name} SYSTEM PRIVATE "${JAXLIB}/include")
  target_link_libraries(${name} PRIVATE Threads::Threads)
  set_target_properties(${name} PROPERTIES PREFIX lib SUFFIX .so CXX_VISIBILITY_PRESET hidden
                                           LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/lib")
  install(TARGETS ${name} LIBRARY DESTINATION rsajax/cpp/src/lib)
endfunction()

add_instruction_set(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_instruction_set(avx2 -mavx2 -mfma)
  add_instruction_set(avx512 -mavx2 -mfma -mavx512f -mavx512bw -mavx512dq -mavx512vl)
endif()

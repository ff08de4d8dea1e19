# `run` takes the name of a variable from here.
add_library(ffmafix_wrapper_steer INTERFACE)

# A library of its own, so that no program sees these exports unless `run` has a reason to steer.
add_library(ffmafix_steer MODULE cublas.cpp cublas_lt.cpp library.cpp
  ../preload/runtime/own_fmt.cpp)
set_source_files_properties(../preload/runtime/own_fmt.cpp PROPERTIES COMPILE_OPTIONS "-O0;-fno-sanitize=all")
target_link_libraries(ffmafix_steer PRIVATE ffmafix_wrapper_cuda ${CMAKE_DL_LIBS})
target_link_options(ffmafix_steer PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed LINKER:--gc-sections)

ffmafix_preloaded(ffmafix_steer)

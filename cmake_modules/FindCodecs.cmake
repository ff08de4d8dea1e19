# Finds zstd, LZ4 and xxHash, which not every distribution ships with CMake files, as the targets
# Codecs::zstd, Codecs::lz4 and Codecs::xxhash.
#
# The preloaded library should bring as few libraries into a foreign process as it can, so a static
# library is preferred wherever it can be linked into a shared one.
include(FindPackageHandleStandardArgs)

# ffmafix_find_codec(NAME function...): the functions are those that must link.
function(ffmafix_find_codec name)
  find_path(Codecs_${name}_INCLUDE_DIR ${name}.h)
  if(NOT Codecs_${name}_LIBRARY)
    find_library(archive lib${name}.a NO_CACHE)
    list(TRANSFORM ARGN PREPEND "-Wl,-u," OUTPUT_VARIABLE wanted)
    execute_process(
      COMMAND "${CMAKE_CXX_COMPILER}" -shared -o "${CMAKE_BINARY_DIR}/CMakeFiles/codec_check.so"
              -Wl,-z,text,--exclude-libs,ALL ${wanted} "${archive}"
      RESULT_VARIABLE unusable OUTPUT_QUIET ERROR_QUIET)
    if(NOT unusable)
      set(Codecs_${name}_LIBRARY "${archive}" CACHE FILEPATH "The ${name} library" FORCE)
    endif()
  endif()
  find_library(Codecs_${name}_LIBRARY ${name})
  mark_as_advanced(Codecs_${name}_INCLUDE_DIR Codecs_${name}_LIBRARY)

  if(Codecs_${name}_LIBRARY AND Codecs_${name}_INCLUDE_DIR AND NOT TARGET Codecs::${name})
    add_library(Codecs::${name} UNKNOWN IMPORTED)
    set_target_properties(Codecs::${name} PROPERTIES
      IMPORTED_LOCATION "${Codecs_${name}_LIBRARY}"
      INTERFACE_INCLUDE_DIRECTORIES "${Codecs_${name}_INCLUDE_DIR}")
  endif()
endfunction()

ffmafix_find_codec(zstd ZSTD_compress ZSTD_decompress)
ffmafix_find_codec(lz4 LZ4_compress_HC LZ4_decompress_safe)
ffmafix_find_codec(xxhash XXH3_128bits)
foreach(codec IN ITEMS zstd lz4 xxhash)
  list(APPEND Codecs_VARIABLES Codecs_${codec}_LIBRARY Codecs_${codec}_INCLUDE_DIR)
endforeach()
find_package_handle_standard_args(Codecs REQUIRED_VARS ${Codecs_VARIABLES})

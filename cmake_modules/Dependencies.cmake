# The libraries that the product needs. Nothing is fetched: all that is missing is named at once.
find_package(Threads REQUIRED)

# ffmafix_need(NAME DEBIAN_PACKAGES [find_package argument...])
macro(ffmafix_need name packages)
  find_package(${name} ${ARGN} QUIET)
  if(NOT ${name}_FOUND)
    list(APPEND missing_packages ${packages})
  endif()
endmacro()

set(missing_packages "")
ffmafix_need(fmt libfmt-dev)
ffmafix_need(tl-expected libexpected-dev)
ffmafix_need(nlohmann_json nlohmann-json3-dev)
ffmafix_need(Boost libboost-dev 1.74 CONFIG)
ffmafix_need(CLI11 libcli11-dev)
find_package(Codecs QUIET)
foreach(codec IN ITEMS zstd lz4 xxhash)
  if(NOT TARGET Codecs::${codec})
    list(APPEND missing_packages lib${codec}-dev)
  endif()
endforeach()

if(missing_packages)
  list(JOIN missing_packages " " missing_packages)
  message(FATAL_ERROR "Building ffmafix needs libraries that are not installed. "
    "On Debian or Ubuntu, run this; elsewhere, install their equivalents:\n"
    "  sudo apt-get install ${missing_packages}\n"
    "The prebuilt wheel, tarball and .deb need none of them.")
endif()

# Distributions ship fmt only as a shared library.
if(FFMAFIX_STATIC)
  set(FFMAFIX_FMT fmt::fmt-header-only)
else()
  set(FFMAFIX_FMT fmt::fmt)
endif()

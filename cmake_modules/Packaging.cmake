# What `cmake --install`, CPack and pip deliver. Nothing installed holds the prefix, so it may be moved.
include(CMakePackageConfigHelpers)

install(TARGETS ffmafix ffmafix-nvcc)
install(FILES toolchain/ffmafix.cmake toolchain/ffmafix.mk toolchain/ffmafix.ini
  DESTINATION "${CMAKE_INSTALL_DATADIR}/ffmafix")
install(DIRECTORY samples/cmake-project samples/make-project samples/keep
  DESTINATION "${CMAKE_INSTALL_DATADIR}/ffmafix/samples" USE_SOURCE_PERMISSIONS)
install(DIRECTORY docs/ TYPE DOC)

# A folder that holds `nvcc` alone, for projects that search PATH. The build tree has one too.
set(link_folder "${CMAKE_INSTALL_LIBEXECDIR}/ffmafix")
file(RELATIVE_PATH link_target "/${link_folder}" "/${CMAKE_INSTALL_BINDIR}/ffmafix-nvcc")
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/${link_folder}")
file(CREATE_LINK "${link_target}" "${PROJECT_BINARY_DIR}/${link_folder}/nvcc" SYMBOLIC)
install(FILES "${PROJECT_BINARY_DIR}/${link_folder}/nvcc" DESTINATION "${link_folder}" COMPONENT link)
configure_file(cmake_modules/nvcc.in wheel/nvcc @ONLY)
install(PROGRAMS "${PROJECT_BINARY_DIR}/wheel/nvcc" DESTINATION "${link_folder}"
  COMPONENT wheel EXCLUDE_FROM_ALL)

set(package_folder "${CMAKE_INSTALL_DATADIR}/cmake/ffmafix")
set(config "${PROJECT_BINARY_DIR}/${package_folder}/ffmafixConfig")
configure_package_config_file(cmake_modules/ffmafixConfig.cmake.in "${config}.cmake"
  INSTALL_DESTINATION "${package_folder}" PATH_VARS CMAKE_INSTALL_BINDIR
  NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file("${config}Version.cmake"
  COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES "${config}.cmake" "${config}Version.cmake" DESTINATION "${package_folder}")

set(CPACK_GENERATOR TGZ)
find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
if(FFMAFIX_STATIC)
  execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -dM -E -include features.h -x c++ /dev/null
    OUTPUT_VARIABLE macros COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "__GLIBC_MINOR__ ([0-9]+)" macros "${macros}")
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.${CMAKE_MATCH_1})")
  set(CPACK_SYSTEM_NAME "linux-${CMAKE_SYSTEM_PROCESSOR}")
  list(APPEND CPACK_GENERATOR DEB)
elseif(DPKG_SHLIBDEPS)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_CONTACT "The ffmafix project")
set(CPACK_PACKAGE_VENDOR "${CPACK_PACKAGE_CONTACT}")
set(CPACK_PACKAGE_DESCRIPTION
  "Replaces the FFMA instruction in CUDA code, for cards on which it is defective or throttled.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
include(CPack)

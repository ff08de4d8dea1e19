include(CheckLinkerFlag)
check_linker_flag(CXX "-static-libstdc++;-static-libgcc" FFMAFIX_HAS_STATIC_RUNTIME)

# Links and installs a library that `ffmafix run` preloads.
function(ffmafix_preloaded target)
  # A preloaded libstdc++ would take the place of a newer one that the program brings along.
  if(FFMAFIX_HAS_STATIC_RUNTIME AND NOT FFMAFIX_SANITIZE)
    target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc)
  endif()
  # `ffmafix run` looks for it in lib/ beside its own bin/, whatever the platform calls that folder.
  install(TARGETS ${target} LIBRARY DESTINATION lib)
endfunction()

ffmafix_add_subfolders()

ffmafix_layer(rewriter/isa)

# The opcode table becomes one string literal, which table.cpp includes.
set(table "${CMAKE_CURRENT_SOURCE_DIR}/tables/opcodes.txt")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${table}")
file(READ "${table}" table_text)
file(CONFIGURE OUTPUT opcodes.inc CONTENT "R\"table(@table_text@)table\"\n" @ONLY)
target_include_directories(ffmafix_rewriter_isa PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")

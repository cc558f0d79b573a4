# The page of `heddle report` is compiled in.
file(READ page.html page HEX)
string(REGEX REPLACE "(..)" "0x\\1," page "${page}")
file(CONFIGURE OUTPUT page.inc CONTENT "${page}0\n")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.html)
target_include_directories(heddle_tools SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

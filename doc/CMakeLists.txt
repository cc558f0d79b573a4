# What is generated of the manual: the man page from the command's help, and the API reference from the headers.
set(generators ${CMAKE_CURRENT_SOURCE_DIR}/generators)

# This runs the command, which a sanitized or foreign one may not survive.
if(NOT HEDDLE_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
    add_custom_command(OUTPUT heddle.1 DEPENDS heddle_command ${generators}/man
                       COMMAND ${generators}/man $<TARGET_FILE:heddle_command> > heddle.1)
    add_custom_target(man ALL DEPENDS heddle.1)
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/heddle.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

find_program(DOXYGEN doxygen)
if(DOXYGEN)
    configure_file(generators/Doxyfile.in Doxyfile @ONLY)
    add_custom_target(reference COMMAND ${DOXYGEN} COMMENT "Writing ${CMAKE_CURRENT_BINARY_DIR}/html/index.html")
else()
    add_custom_target(reference COMMAND echo "The reference needs doxygen: install it, and run cmake again" COMMAND false)
endif()

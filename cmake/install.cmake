# What `cmake --install` and `cpack` deliver. The installed tree can be moved.
include(CMakePackageConfigHelpers)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME main)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/heddle)

install(TARGETS heddle heddle_static EXPORT heddle)
install(DIRECTORY include/heddle TYPE INCLUDE PATTERN mpi.h EXCLUDE)
install(FILES LICENSE README.md CHANGELOG.md CONTRIBUTING.md TYPE DOC)
install(FILES bench/README.md DESTINATION ${CMAKE_INSTALL_DOCDIR}/bench)
install(DIRECTORY doc TYPE DOC FILES_MATCHING PATTERN *.md PATTERN generators EXCLUDE)
install(DIRECTORY examples TYPE DOC USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)

install(EXPORT heddle NAMESPACE heddle:: FILE heddle-targets.cmake DESTINATION ${package_dir})
install(FILES cmake/heddle-config.cmake DESTINATION ${package_dir})
write_basic_package_version_file(heddle-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/heddle-config-version.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH pkgconfig_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(TRANSFORM system_libraries PREPEND -l REGEX "^[^-]" OUTPUT_VARIABLE private_flags)
list(JOIN private_flags " " private_flags)
configure_file(cmake/heddle.pc.in heddle.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/heddle.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Heddle project")
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_MAIN_PACKAGE_NAME heddle)
set(CPACK_DEBIAN_MAIN_DESCRIPTION "The libraries, their headers, the heddle command, the manual and the examples.")
set(CPACK_DEBIAN_MPI_DESCRIPTION "The library for one graph across MPI ranks, and its header.")
set(CPACK_DEBIAN_MPI_PACKAGE_DEPENDS "heddle (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_MPI_PACKAGE_SUGGESTS "libopenmpi-dev, openmpi-bin")
set(CPACK_DEBIAN_MPI_PACKAGE_REPLACES "heddle (<< ${PROJECT_VERSION})")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${PROJECT_BINARY_DIR}/lib)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(suggested
    libhwloc-dev libjansson-dev libffi-dev # To link statically.
    libopenblas0 # For the linear algebra; any BLAS and LAPACK will do.
    heddle-mpi avahi-daemon libavahi-client3 libx11-6 openmpi-bin openssh-client # To find and reach other hosts.
    libvirt-daemon-system qemu-system-x86 qemu-utils mmdebstrap e2fsprogs) # For virtual nodes.
list(JOIN suggested ", " CPACK_DEBIAN_MAIN_PACKAGE_SUGGESTS)

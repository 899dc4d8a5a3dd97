include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set_target_properties(libtluforge PROPERTIES
  OUTPUT_NAME tluforge EXPORT_NAME tluforge PUBLIC_HEADER lib/tluforge.h
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
target_include_directories(libtluforge INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# Libraries outside the system's folders, as on a cluster, are still found once it is installed.
set_target_properties(tluforge tluforge-check libtluforge PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

if(SKBUILD) # a wheel's own libraries, such as oneDNN, lie beside the program
  set_target_properties(tluforge libtluforge PROPERTIES INSTALL_RPATH $ORIGIN/../${CMAKE_INSTALL_LIBDIR})
endif()

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/tluforge)
install(TARGETS tluforge tluforge-check)
install(TARGETS libtluforge EXPORT library)
install(EXPORT library NAMESPACE tluforge:: FILE tluforgeConfig.cmake DESTINATION ${package})
write_basic_package_version_file(tluforgeConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/tluforgeConfigVersion.cmake DESTINATION ${package})

# Its paths are relative to the file, so that they hold under `cmake --install --prefix` too.
file(RELATIVE_PATH headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/tluforge.pc.in tluforge.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tluforge.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install(FILES cli/completion.bash RENAME tluforge
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)

# The man page is made by running the program, which a cross build cannot do.
if(NOT CMAKE_CROSSCOMPILING)
  add_custom_command(OUTPUT tluforge.1 DEPENDS tluforge cmake/Manual.cmake
    COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:tluforge> -DVERSION=${PROJECT_VERSION}
            -DOUTPUT=tluforge.1 -P ${PROJECT_SOURCE_DIR}/cmake/Manual.cmake)
  add_custom_target(manual ALL DEPENDS tluforge.1)
  install(FILES ${PROJECT_BINARY_DIR}/tluforge.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

set(CPACK_GENERATOR TGZ)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The tluforge developers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "lookup tables that are checked on every input")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# The program loads oneDNN itself, so that is not among the libraries that it links.
execute_process(COMMAND dpkg-query --search ${dnnl_path} OUTPUT_VARIABLE owner ERROR_QUIET)
string(REGEX MATCH "^[^:]+" CPACK_DEBIAN_PACKAGE_DEPENDS "${owner}:")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS mpi-default-bin)
include(CPack)

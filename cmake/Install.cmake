include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set_target_properties(libtluforge PROPERTIES
  OUTPUT_NAME tluforge EXPORT_NAME tluforge PUBLIC_HEADER lib/tluforge.h
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
target_include_directories(libtluforge INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# Libraries outside the system's folders, as on a cluster, are still found once it is installed.
set_target_properties(tluforge libtluforge PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/tluforge)
install(TARGETS tluforge)
install(TARGETS libtluforge EXPORT library)
install(EXPORT library NAMESPACE tluforge:: FILE tluforgeConfig.cmake DESTINATION ${package})
write_basic_package_version_file(tluforgeConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/tluforgeConfigVersion.cmake DESTINATION ${package})

# Its paths are relative to the file, so that they hold under `cmake --install --prefix` too.
file(RELATIVE_PATH headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/tluforge.pc.in tluforge.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tluforge.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

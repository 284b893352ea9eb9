# What is installed beside the programs, and the Debian package. Every destination is under the
# prefix, so that an install elsewhere than /usr never touches /etc.
set(completions ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES completion.bash DESTINATION ${completions} RENAME ringlane)
install(FILES completion.bash DESTINATION ${completions} RENAME ringlane-broker)

# systemd looks in lib/ whatever the libraries' directory is.
install(FILES ringlane-broker.service DESTINATION lib/systemd/system)
install(FILES sysusers.conf DESTINATION lib/sysusers.d RENAME ringlane.conf)

install(FILES broker.conf ../README.md ../CHANGELOG.md ../LICENSE TYPE DOC)
install(DIRECTORY ../docs TYPE DOC PATTERN CMakeLists.txt EXCLUDE)

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()
set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Ringlane authors" CACHE STRING "The package's maintainer")
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/debian/arrange.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "The C library with its headers, the ringlane command, and the broker with its systemd unit.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# For the service's user, and for the kill(1) that reloads it.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "systemd | systemd-sysusers, procps")
# For static linking.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libnuma-dev, liburing-dev")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst postrm prerm shlibs triggers)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/debian/)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)

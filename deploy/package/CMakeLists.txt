# The .deb and the .rpm, which have the same files and run the same scripts.

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The gpusoak authors")
set(CPACK_PACKAGE_VENDOR "The gpusoak authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "soak daemon that checks GPUs' results bit for bit")
set(CPACK_PACKAGE_DESCRIPTION "Loops checking kernels on idle NVIDIA GPUs, compares every bit with the host's
result, and exports failure rates to Prometheus. Also burns nodes in.")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/add_config.cmake)
if(GPUSOAK_LOCAL_GPUS)
  list(APPEND CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/warn_of_local_build.cmake)
endif()

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "passwd, tar")
# NVIDIA's packages come first. libcublaslt12 is Debian's and Ubuntu's own.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libcublas-12-9 | libcublas.so.12 | libcublas.so.13 | libcublaslt12")
foreach(name conffiles postinst postrm prerm)
  list(APPEND CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/${name})
endforeach()
if(GPUSOAK_TOOLCHAIN)
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libc6 (>= 2.28)")
  # The machine that builds a release may have no dpkg to ask.
  string(REPLACE x86_64 amd64 architecture ${CMAKE_SYSTEM_PROCESSOR})
  string(REPLACE aarch64 arm64 CPACK_DEBIAN_PACKAGE_ARCHITECTURE ${architecture})
else()
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
endif()

set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_LICENSE "Apache-2.0")
set(CPACK_RPM_PACKAGE_GROUP "Applications/System")
set(CPACK_RPM_PACKAGE_DESCRIPTION "${CPACK_PACKAGE_DESCRIPTION}")
set(CPACK_PACKAGE_RELOCATABLE OFF)
set(CPACK_RPM_COMPRESSION_TYPE gzip)
# Otherwise the package would offer its own libstdc++ to the rest of the system.
set(CPACK_RPM_PACKAGE_AUTOREQPROV no)
set(CPACK_RPM_PACKAGE_REQUIRES "glibc >= 2.28, tar")
set(CPACK_RPM_PACKAGE_REQUIRES_POST /usr/sbin/useradd)
set(CPACK_RPM_POST_INSTALL_SCRIPT_FILE ${CMAKE_CURRENT_SOURCE_DIR}/postinst)
set(CPACK_RPM_PRE_UNINSTALL_SCRIPT_FILE ${CMAKE_CURRENT_SOURCE_DIR}/prerm)
set(CPACK_RPM_POST_UNINSTALL_SCRIPT_FILE ${CMAKE_CURRENT_SOURCE_DIR}/postrm)
set(CPACK_RPM_USER_FILELIST "%config(noreplace) /etc/gpusoak/gpusoak.toml")
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION /usr/lib/systemd /usr/lib/systemd/system /usr/lib/sysusers.d
  /usr/share/bash-completion /usr/share/bash-completion/completions /usr/share/man /usr/share/man/man1)
# CPack has no setting for Recommends. The other two lines keep rpmbuild from changing or adding files.
set(CPACK_RPM_SPEC_MORE_DEFINE "Recommends: (libcublasLt.so.12()(64bit) or libcublasLt.so.13()(64bit))
%define __os_install_post %{nil}
%define _build_id_links none")
include(CPack)

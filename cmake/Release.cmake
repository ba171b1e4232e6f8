# What a build with the release's toolchain carries, so that it needs nothing of a node but glibc and the driver.

# The libraries go to lib/ in the build folder too, so that folder can be copied to another machine.
function(carry_library name)
  set(copy ${PROJECT_BINARY_DIR}/lib/${name})
  add_custom_command(OUTPUT ${copy}
    COMMAND ${CMAKE_STRIP} --strip-unneeded -o ${copy} ${GPUSOAK_TOOLCHAIN}/lib/${name}
    DEPENDS ${GPUSOAK_TOOLCHAIN}/lib/${name})
  target_sources(carried_libraries PRIVATE ${copy})
endfunction()

add_custom_target(carried_libraries)
add_dependencies(gpusoak carried_libraries)
foreach(name libfmt.so.9 libgcc_s.so.1 libprometheus-cpp-core.so.1.1 libspdlog.so.1.11 libsqlite3.so.0 libstdc++.so.6
             libxxhash.so.0 libz.so.1 libzstd.so.1)
  carry_library(${name})
  install(PROGRAMS ${PROJECT_BINARY_DIR}/lib/${name} DESTINATION lib/gpusoak)
endforeach()
set_target_properties(gpusoak PROPERTIES BUILD_RPATH "$ORIGIN/lib;${CUDAToolkit_LIBRARY_DIR}")
set_target_properties(gpusoak_installed PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/gpusoak")

if(GPUSOAK_TESTS)
  foreach(name libgtest.so.1.17.0 libgtest_main.so.1.17.0)
    carry_library(${name})
  endforeach()
  set_target_properties(gpu_tests gpusoak_defective gpusoak_defective_rows kernel_benchmark year_of_history PROPERTIES
    BUILD_RPATH "$ORIGIN/../lib;${CUDAToolkit_LIBRARY_DIR}")
endif()

set(licences ${CMAKE_INSTALL_DOCDIR}/licences)
install(FILES deploy/package/licences.md DESTINATION ${licences} RENAME README.md)
install(FILES deploy/toolchain.txt DESTINATION ${licences})
foreach(package cli11 fmt libboost-headers nlohmann_json prometheus-cpp spdlog tomlplusplus xxhash zlib zstd)
  install(DIRECTORY ${GPUSOAK_TOOLCHAIN}/licences/${package} DESTINATION ${licences})
endforeach()
file(GLOB cuda_licence ${GPUSOAK_TOOLCHAIN}/licences/cuda-cudart-static_*/LICENSE)
install(FILES ${cuda_licence} DESTINATION ${licences}/cuda)
# GCC's packages have only the exception. The GPL itself comes with binutils.
file(GLOB gpl ${GPUSOAK_TOOLCHAIN}/licences/binutils_impl_*/COPYING3)
install(FILES ${gpl} ${GPUSOAK_TOOLCHAIN}/share/licenses/libstdc++/RUNTIME.LIBRARY.EXCEPTION DESTINATION ${licences}/gcc)

pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

file(GLOB sources CONFIGURE_DEPENDS format/*.cpp)
join_by_folder(sources ${sources})
add_library(gpusoak_capsule_format STATIC ${sources})
set_target_properties(gpusoak_capsule_format PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(gpusoak_capsule_format SYSTEM PRIVATE ${xxhash_INCLUDE_DIRS})
target_link_libraries(gpusoak_capsule_format PRIVATE Boost::headers nlohmann_json::nlohmann_json PkgConfig::zstd Threads::Threads)

# It is loaded into other people's programs, so it has a C++ library of its own, and shows them only its entry.
file(GLOB sources CONFIGURE_DEPENDS capture/*.cpp)
join_by_folder(sources ${sources})
add_library(gpusoak-capture MODULE ${sources})
target_include_directories(gpusoak-capture SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(gpusoak-capture PRIVATE gpusoak_capsule_format Boost::headers Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(gpusoak-capture PRIVATE -static-libstdc++ -static-libgcc
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/capture/exports.map LINKER:-z,defs,-z,relro,-z,now)
set_target_properties(gpusoak-capture PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
install(TARGETS gpusoak-capture DESTINATION lib/gpusoak)

set(patches ${CMAKE_CURRENT_BINARY_DIR}/delays.fatbin)
list(TRANSFORM CMAKE_CUDA_ARCHITECTURES REPLACE "^([0-9]+a?).*" "-gencode=arch=compute_\\1,code=sm_\\1"
  OUTPUT_VARIABLE patch_options)
if(CMAKE_CUDA_HOST_COMPILER)
  list(APPEND patch_options -ccbin=${CMAKE_CUDA_HOST_COMPILER})
endif()
add_custom_command(OUTPUT ${patches}
  COMMAND ${CMAKE_CUDA_COMPILER} --fatbin --compile-as-tools-patch -std=c++20 -Wno-deprecated-gpu-targets ${patch_options}
    -I${PROJECT_SOURCE_DIR} -MD -MF ${patches}.d -o ${patches} ${CMAKE_CURRENT_SOURCE_DIR}/patches/delays.cu
  DEPENDS patches/delays.cu DEPFILE ${patches}.d)

file(GLOB sources CONFIGURE_DEPENDS player/*.cpp player/*.cu)
join_by_folder(sources ${sources})
set_source_files_properties(${sources} PROPERTIES
  COMPILE_DEFINITIONS GPUSOAK_DELAY_PATCHES="${patches}" OBJECT_DEPENDS ${patches})
add_library(gpusoak_capsule_player STATIC ${sources})
target_link_libraries(gpusoak_capsule_player PUBLIC gpusoak_capsule_format CUDA::cudart_static PRIVATE Boost::headers fmt::fmt)

install(PROGRAMS model_suite.py DESTINATION ${CMAKE_INSTALL_DATADIR}/gpusoak)

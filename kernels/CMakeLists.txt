file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.cu)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS *.h *.cuh *.inc)

# The build id changes with any file here, which outdates cached goldens and tells a replay that it may differ.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources} ${headers})
foreach(path IN LISTS sources headers)
  file(SHA256 ${path} hash)
  string(SHA256 build_id "${build_id}${hash}")
endforeach()
string(SUBSTRING ${build_id} 0 16 build_id)
string(REGEX MATCH "90a" hopper "${CMAKE_CUDA_ARCHITECTURES}")
list(TRANSFORM CMAKE_CUDA_ARCHITECTURES REPLACE "[^0-9].*" "" OUTPUT_VARIABLE architectures)
list(JOIN architectures , architectures)
set_property(SOURCE core/build.cpp PROPERTY COMPILE_DEFINITIONS GPUSOAK_VERSION="${PROJECT_VERSION}"
  GPUSOAK_BUILD_ID="${build_id}" GPUSOAK_ARCHITECTURES=${architectures} GPUSOAK_SM_90A=$<BOOL:${hopper}>)

list(FILTER sources EXCLUDE REGEX /core/build.cpp$)
join_by_folder(joined ${sources})
# An object library, because a static archive would drop the kernels: they only register themselves.
add_library(gpusoak_kernels OBJECT core/build.cpp ${joined})
target_link_libraries(gpusoak_kernels PUBLIC CUDA::cudart_static fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})

find_package(CLI11 REQUIRED)
find_package(spdlog REQUIRED)
find_package(SQLite3 3.38 REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(ZLIB REQUIRED)

include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
embed_page_files(${CMAKE_CURRENT_SOURCE_DIR}/report/page ${CMAKE_CURRENT_BINARY_DIR}/page_files.cpp)

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
join_by_folder(sources ${sources})
add_library(gpusoak_daemon STATIC ${sources} ${CMAKE_CURRENT_BINARY_DIR}/page_files.cpp)
target_link_libraries(gpusoak_daemon
  PUBLIC gpusoak_capsule_player gpusoak_metrics Boost::headers fmt::fmt nlohmann_json::nlohmann_json
  PRIVATE CLI11::CLI11 spdlog::spdlog SQLite::SQLite3 tomlplusplus::tomlplusplus PkgConfig::xxhash ZLIB::ZLIB)

# The daemon mostly waits, and optimizing it further would only lengthen the build. Sanitized code is slower still to
# compile. The kernels' host references stay optimized, or goldens would take too long.
target_compile_options(gpusoak_daemon PRIVATE $<IF:$<BOOL:${GPUSOAK_SANITIZE}>,-O0,-O1>)

# Reading the workers' messages is the exception.
set_source_files_properties(${PROJECT_BINARY_DIR}/joined/daemon_protocol.cpp PROPERTIES
  COMPILE_OPTIONS $<$<NOT:$<BOOL:${GPUSOAK_SANITIZE}>>:-O2>)

add_library(gpusoak_main OBJECT main.cpp)
target_link_libraries(gpusoak_main PUBLIC gpusoak_daemon)

add_executable(gpusoak)
target_link_libraries(gpusoak PRIVATE gpusoak_main gpusoak_kernels)
add_dependencies(gpusoak gpusoak-capture)
# The run path lets dlopen find the cuBLASLt of the toolkit that this was built with.
set_target_properties(gpusoak PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  BUILD_RPATH ${CUDAToolkit_LIBRARY_DIR})

# The same without that run path. If CMake had to remove it while installing, it would end the one above with an empty
# entry, and the loader takes that for the current folder.
add_executable(gpusoak_installed)
target_link_libraries(gpusoak_installed PRIVATE gpusoak_main gpusoak_kernels)
set_target_properties(gpusoak_installed PROPERTIES OUTPUT_NAME gpusoak BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS gpusoak_installed)

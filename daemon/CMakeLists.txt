find_package(CLI11 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(spdlog REQUIRED)
find_package(SQLite3 3.38 REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
embed_page_files(${CMAKE_CURRENT_SOURCE_DIR}/report/page ${CMAKE_CURRENT_BINARY_DIR}/page_files.cpp)

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
add_library(gpusoak_daemon STATIC ${sources} ${CMAKE_CURRENT_BINARY_DIR}/page_files.cpp)
target_link_libraries(gpusoak_daemon
  PUBLIC gpusoak_metrics Boost::headers fmt::fmt nlohmann_json::nlohmann_json
  PRIVATE CLI11::CLI11 spdlog::spdlog SQLite::SQLite3 tomlplusplus::tomlplusplus PkgConfig::xxhash)

add_executable(gpusoak main.cpp)
target_link_libraries(gpusoak PRIVATE gpusoak_daemon gpusoak_kernels)
# The run path lets dlopen find the cuBLASLt of the toolkit that this was built with.
set_target_properties(gpusoak PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  BUILD_RPATH ${CUDAToolkit_LIBRARY_DIR} INSTALL_RPATH ${CUDAToolkit_LIBRARY_DIR})
install(TARGETS gpusoak)

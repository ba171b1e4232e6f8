find_package(GTest REQUIRED)
find_library(RAPIDCHECK rapidcheck REQUIRED)
find_program(PYTEST NAMES pytest-3 pytest REQUIRED)

# Only the product has to be compiled for every architecture. What the tests add is for one, and Hopper by choice.
if(NOT GPUSOAK_LOCAL_GPUS AND "90a-real" IN_LIST CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 90a-real)
endif()
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O1>)

function(add_test_program name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp ${folder}/*.cu)
  join_by_folder(joined ${sources})
  add_executable(${name} ${joined})
  target_link_libraries(${name} PRIVATE gpusoak_daemon gpusoak_kernels ${ARGN})
  set_target_properties(${name} PROPERTIES BUILD_RPATH ${CUDAToolkit_LIBRARY_DIR})
endfunction()

add_test_program(unit_tests unit GTest::gtest_main ${RAPIDCHECK})
add_test_program(gpu_tests gpu GTest::gtest_main)
add_test_program(simulation simulation)
add_test_program(kernel_benchmark benchmark)
add_test_program(year_of_history benchmark/history)
add_test_program(published_sums benchmark/tensor_sums)

# NVIDIA calls its target for Arm servers sbsa.
string(REPLACE aarch64 sbsa cuda_target ${CMAKE_SYSTEM_PROCESSOR}-linux)
find_path(NVML_INCLUDE nvml.h NO_CMAKE_FIND_ROOT_PATH
  HINTS ${PROJECT_SOURCE_DIR}/.tools/nvml/targets/${cuda_target}/include)
if(NVML_INCLUDE)
  target_include_directories(unit_tests SYSTEM PRIVATE ${NVML_INCLUDE})
endif()

# The product, with the defects of one header compiled into the device code of some folders.
function(add_defective_product name header)
  list(JOIN ARGN "|" replaced)
  list(TRANSFORM ARGN REPLACE ".+" "${PROJECT_BINARY_DIR}/joined/kernels_\\0.cu" OUTPUT_VARIABLE sources)
  add_executable(${name} ${sources} "$<FILTER:$<TARGET_OBJECTS:gpusoak_kernels>,EXCLUDE,kernels_(${replaced})[.]cu>")
  target_compile_options(${name} PRIVATE --pre-include=${CMAKE_CURRENT_SOURCE_DIR}/gpu/${header})
  target_link_libraries(${name} PRIVATE gpusoak_main $<TARGET_PROPERTY:gpusoak_kernels,LINK_LIBRARIES>)
  set_target_properties(${name} PROPERTIES BUILD_RPATH ${CUDAToolkit_LIBRARY_DIR})
endfunction()

add_defective_product(gpusoak_defective defect.cuh arithmetic tensor)
add_defective_product(gpusoak_defective_rows row_defects.cuh arithmetic device)

# One library stands in for both NVML and the CUDA driver.
add_library(fake_driver SHARED fake_driver/fake_driver.cpp)
target_link_libraries(fake_driver PRIVATE nlohmann_json::nlohmann_json)

foreach(major 11 12 13)
  add_library(fake_cublaslt_${major} MODULE fake_driver/fake_cublaslt.cpp)
  target_compile_definitions(fake_cublaslt_${major} PRIVATE FAKE_VERSION=${major}0405)
  set_target_properties(fake_cublaslt_${major} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY cublaslt/${major} OUTPUT_NAME cublasLt SUFFIX .so.${major})
endforeach()
target_compile_definitions(unit_tests PRIVATE FAKE_CUBLASLT_FOLDER="${CMAKE_CURRENT_BINARY_DIR}/cublaslt")

add_library(fake_program SHARED fake_driver/fake_cuda.cpp fake_driver/fake_program.cpp)
target_include_directories(fake_program SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(fake_program PRIVATE ${CMAKE_DL_LIBS})

add_executable(make_capsule capsules/make_capsule.cpp)
target_link_libraries(make_capsule PRIVATE gpusoak_capsule_format)

foreach(name assorted atomics block_race many_buffers millisecond missing_barrier shared_sums stale_shared two_streams)
  add_executable(${name} programs/${name}.cu)
  target_compile_options(${name} PRIVATE -lineinfo)
  target_link_libraries(${name} PRIVATE CUDA::cudart_static)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY programs)
endforeach()

set(cubin ${CMAKE_CURRENT_BINARY_DIR}/assorted.cubin)
add_custom_command(OUTPUT ${cubin} DEPENDS programs/assorted.cu
  COMMAND ${CMAKE_CUDA_COMPILER} -ccbin=${CMAKE_CXX_COMPILER} --cubin -arch=sm_90 -lineinfo -I${PROJECT_SOURCE_DIR}
    -o ${cubin} ${CMAKE_CURRENT_SOURCE_DIR}/programs/assorted.cu)
set(cupti ${PROJECT_SOURCE_DIR}/.tools/cupti/targets/${cuda_target})
target_sources(unit_tests PRIVATE ${cubin})
target_compile_definitions(unit_tests PRIVATE ASSORTED_CUBIN="${cubin}" CUPTI_FOLDER="${cupti}/lib")
target_include_directories(unit_tests SYSTEM PRIVATE
  ${cupti}/include ${PROJECT_SOURCE_DIR}/.tools/cupti/compute-sanitizer/include)

add_test(NAME unit COMMAND unit_tests --gtest_brief=1)
add_test(NAME simulation COMMAND simulation 0 500)
# Each of these lives has once gone wrong. They stay the same only as long as the simulation does.
foreach(seed 330 453 2106 17233 23105 38018)
  add_test(NAME simulation_${seed} COMMAND simulation ${seed})
endforeach()
# These mostly wait, so more of them run at once than there are cores.
add_test(NAME end_to_end COMMAND ${PYTEST} -n 4 -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/e2e)
add_test(NAME deployment COMMAND ${PYTEST} -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/deploy)
add_test(NAME soak COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/soak.py --short)
add_test(NAME gpu_kernels COMMAND gpu_tests)
add_test(NAME gpu_end_to_end COMMAND ${PYTEST} -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/gpu)
set_tests_properties(end_to_end deployment soak gpu_end_to_end PROPERTIES ENVIRONMENT GPUSOAK_BUILD=${PROJECT_BINARY_DIR})
if(DEFINED ENV{GPUSOAK_NO_SKIPS})
  set_tests_properties(unit PROPERTIES FAIL_REGULAR_EXPRESSION SKIPPED)
endif()
set_tests_properties(gpu_kernels gpu_end_to_end PROPERTIES SKIP_REGULAR_EXPRESSION "needs a GPU")
set_tests_properties(unit simulation end_to_end deployment soak gpu_kernels gpu_end_to_end PROPERTIES RUN_SERIAL ON TIMEOUT 1800)

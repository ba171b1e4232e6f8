# A toolchain file for the compilers and libraries that deploy/toolchain installs. GPUSOAK_TOOLCHAIN is their folder.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES GPUSOAK_TOOLCHAIN)
set(triple ${CMAKE_HOST_SYSTEM_PROCESSOR}-conda-linux-gnu)

set(CMAKE_CXX_COMPILER ${GPUSOAK_TOOLCHAIN}/bin/${triple}-g++)
set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
set(CMAKE_CUDA_COMPILER ${GPUSOAK_TOOLCHAIN}/bin/nvcc CACHE FILEPATH "")

# Nothing may come from the system, whose glibc is newer.
set(CMAKE_PREFIX_PATH ${GPUSOAK_TOOLCHAIN})
set(CMAKE_FIND_ROOT_PATH ${GPUSOAK_TOOLCHAIN} ${GPUSOAK_TOOLCHAIN}/${triple}/sysroot)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)

# GCC 12.4 gives these warnings for correct code, such as assigning a list of one number to a vector.
set(CMAKE_CXX_FLAGS_INIT "-Wno-array-bounds -Wno-stringop-overflow -Wno-stringop-overread")

# The libraries need a newer libstdc++ than the compiler's own. The old kind of run path comes before LD_LIBRARY_PATH,
# which on a cluster often leads to an older libstdc++.
set(CMAKE_EXE_LINKER_FLAGS_INIT "-L${GPUSOAK_TOOLCHAIN}/lib -Wl,--disable-new-dtags,-z,relro,-z,now")

# With these settings, another checkout finds the same objects. Depend mode also spares a run of the preprocessor,
# which would see the code of only one GPU architecture.
set(CMAKE_CXX_COMPILER_LAUNCHER
  ${GPUSOAK_TOOLCHAIN}/bin/ccache base_dir=${CMAKE_SOURCE_DIR} compiler_check=content depend_mode=true)
set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})

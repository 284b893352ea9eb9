# Provides ringlane::ringlane and ringlane::ringlane_static.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/ringlane-targets.cmake)

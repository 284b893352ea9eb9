# What the command and the broker share.
add_library(ringlane_common STATIC metrics.c metrics_store.c say.c text.c units.c)
target_include_directories(ringlane_common PUBLIC .)
target_link_libraries(ringlane_common PUBLIC ringlane_static)

add_executable(local-responder local_responder.c)
target_link_libraries(local-responder PRIVATE ringlane)

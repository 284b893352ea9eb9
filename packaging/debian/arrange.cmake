# CPack runs this on the staged files, to add what only the Debian package has.
set(root ${CPACK_TEMPORARY_DIRECTORY})
set(doc ${root}/usr/share/doc/ringlane)

file(COPY ${doc}/broker.conf DESTINATION ${root}/etc/ringlane)
file(RENAME ${doc}/LICENSE ${doc}/copyright)

file(GLOB pages ${root}/usr/share/man/man1/*.1)
if(NOT pages)
  message(FATAL_ERROR "The package needs its man pages: install scdoc, and run cmake again")
endif()
execute_process(COMMAND gzip -9n ${pages} COMMAND_ERROR_IS_FATAL ANY)

# CPack strips only what is linked.
file(GLOB_RECURSE archive ${root}/usr/libringlane.a)
execute_process(COMMAND strip --strip-debug ${archive} COMMAND_ERROR_IS_FATAL ANY)

# Whatever the builder's umask was.
execute_process(COMMAND chmod -R u=rwX,go=rX ${root} COMMAND_ERROR_IS_FATAL ANY)

add_custom_command(OUTPUT gpusoak.1.gz
  COMMAND gpusoak --manual > gpusoak.1
  COMMAND gzip -9nf gpusoak.1
  DEPENDS gpusoak)
add_custom_target(manual ALL DEPENDS gpusoak.1.gz)

install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gpusoak.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES package/completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME gpusoak)
file(GLOB units CONFIGURE_DEPENDS systemd/*.service systemd/*.timer)
install(FILES ${units} DESTINATION lib/systemd/system)
install(FILES systemd/gpusoak.conf DESTINATION lib/sysusers.d)
install(FILES package/gpusoak.toml DESTINATION ${CMAKE_INSTALL_DATADIR}/gpusoak)
install(DIRECTORY grafana kubernetes prometheus slurm DESTINATION ${CMAKE_INSTALL_DATADIR}/gpusoak USE_SOURCE_PERMISSIONS)
install(FILES ../README.md ../CHANGELOG.md ../LICENSE TYPE DOC)
install(DIRECTORY ../docs TYPE DOC)

add_subdirectory(package)

# The example plugin is installed beside psql.
SCRIPTS += plugins/winnow-file-ready

# PGXS would look for it there under its folder's name.
uninstall: uninstall-plugins
uninstall-plugins:
	rm -f '$(DESTDIR)$(bindir)/winnow-file-ready'

.PHONY: uninstall-plugins

# The example plugin is installed beside psql.
SCRIPTS += plugins/winnow-file-ready

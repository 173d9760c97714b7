# The winnow command and its manual page. It links libpq and libxlsxwriter, and nothing of the server's.
CLI = src/cli/winnow
CLI_OBJS = $(patsubst %.c,%.o,$(wildcard src/cli/*.c))

all: $(CLI)
install: install-cli
uninstall: uninstall-cli
clean: clean-cli

$(CLI): $(CLI_OBJS)
	$(CC) $(CFLAGS) $^ $(LDFLAGS) $(LDFLAGS_EX) -L$(libdir) -lpq -lxlsxwriter -lm -o $@

install-cli: $(CLI)
	$(MKDIR_P) '$(DESTDIR)$(bindir)' '$(DESTDIR)$(mandir)/man1'
	$(INSTALL_PROGRAM) $(CLI) '$(DESTDIR)$(bindir)/winnow'
	$(INSTALL_DATA) src/cli/winnow.1 '$(DESTDIR)$(mandir)/man1/winnow.1'

uninstall-cli:
	rm -f '$(DESTDIR)$(bindir)/winnow' '$(DESTDIR)$(mandir)/man1/winnow.1'

clean-cli:
	rm -f $(CLI)

src/cli/main.o: CPPFLAGS += -DWINNOW_VERSION='"$(EXTVERSION)"'

.PHONY: install-cli uninstall-cli clean-cli

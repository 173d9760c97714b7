EXTENSION = pg_winnow
EXTVERSION = 0.2.0
LAST_RELEASE = 0.1.0
LAST_RELEASE_COMMIT = 920c5d4d31401c362666f4e8034de41a89a571c6
MODULE_big = pg_winnow

# Bottom layer first. The install script takes each folder's tables.sql, then its other SQL by name.
LAYERS = pg value exec ledger catalog source rule check load inspect pipeline report correction cluster run interface worker
layer_sql = $(wildcard src/$(1)/tables.sql) $(filter-out %/tables.sql,$(sort $(wildcard src/$(1)/*.sql src/$(1)/*/*.sql)))
OBJECTS_SQL = $(foreach layer,$(LAYERS),$(call layer_sql,$(layer)))
UPDATE_SQL = $(sort $(wildcard src/update/*.sql))
CREATION_SCRIPT = $(EXTENSION)--$(EXTVERSION).sql
UPDATE_SCRIPT = $(EXTENSION)--$(LAST_RELEASE)--$(EXTVERSION).sql

OBJS = $(patsubst %.c,%.o,$(wildcard src/*.c $(LAYERS:%=src/%/*.c) $(LAYERS:%=src/%/*/*.c)))
ALL_OBJS = $(patsubst %.c,%.o,$(wildcard src/*.c src/*/*.c src/*/*/*.c))
DATA = $(wildcard released/*.sql)
DATA_built = $(CREATION_SCRIPT) $(UPDATE_SCRIPT)
SHLIB_LINK = -lpcre2-8
SHLIB_EXPORTS = src/exports.txt
EXTRA_CLEAN = $(ALL_OBJS) $(ALL_OBJS:.o=.d) src/exports.list .built-for test/output

# Warnings are for our code, not the server's headers. The server fixes the parameters of
# SQL-callable functions and callbacks, so many go unused.
PG_CPPFLAGS = -DEXTENSION_VERSION=$(EXTVERSION) -Isrc -isystem $(includedir_server) -isystem $(includedir) -idirafter src/pg/fallback
PG_CFLAGS = -MMD -MP -fno-semantic-interposition -Wall -Wextra -Wno-unused-parameter

# For "make installcheck", against a server that has the extension installed.
REGRESS = $(basename $(notdir $(wildcard sql/*.sql)))

# The server's JIT gains nothing by inlining this library.
override with_llvm = no

.DEFAULT_GOAL := all
PG_CONFIG ?= pg_config
export PG_CONFIG

# A folder adds its own libraries or programs.
-include $(wildcard src/*/build.mk)

PGXS := $(wildcard $(shell $(PG_CONFIG) --pgxs 2>/dev/null))
ifdef PGXS
include $(PGXS)
else
all install clean:
	$(error $(PG_CONFIG) leads to no PGXS; set PG_CONFIG, or run "scripts/packages build")
endif

# A packaged server may name tools that only its packager had, and a warning new in gcc 14.
ifeq ($(shell command -v $(firstword $(CC) cc)),)
CC = cc
endif
ifeq ($(shell command -v $(firstword $(AWK) awk)),)
AWK = awk
endif
override CFLAGS := $(filter-out -Wmissing-variable-declarations,$(CFLAGS))

$(CREATION_SCRIPT): src/preamble.sql $(OBJECTS_SQL) src/privileges.sql
	cat $^ >$@

# Only the changes to released tables are written by hand. Functions and views are replaced in place, so
# that users' views and grants on them stay.
UPDATE_SOURCES = scripts/update-script.awk released/$(EXTENSION)--$(LAST_RELEASE).sql $(OBJECTS_SQL)
$(UPDATE_SCRIPT): $(UPDATE_SOURCES) src/before_update.sql $(UPDATE_SQL) src/after_update.sql src/privileges.sql
	cat src/before_update.sql >$@
	$(AWK) -v part=storage -f $(UPDATE_SOURCES) >>$@
	cat $(UPDATE_SQL) >>$@
	$(AWK) -v part=objects -f $(UPDATE_SOURCES) >>$@
	cat src/after_update.sql src/privileges.sql >>$@

# Objects made for one server, version or set of macros must not be linked for another.
BUILT_FOR = $(PGXS) $(EXTVERSION) $(filter -D%,$(COPT))
$(ALL_OBJS): .built-for
.built-for: FORCE
	@echo '$(BUILT_FOR)' | cmp -s - $@ || echo '$(BUILT_FOR)' >$@

-include $(ALL_OBJS:.o=.d)

test:
	@scripts/packages build test
	@scripts/test $(TESTS)

demo:
	@scripts/packages build
	@demo/run

bench:
	@test/bench/run $(CASES)

sanitize coverage:
	@scripts/instrumented $@ $(TESTS)

fuzz:
	@scripts/instrumented fuzz $(PARSERS)

test-upgrade:
	@scripts/test-upgrade $(NEW_PG_CONFIG)

# The long forms of two tests.
endurance:
	@CRASH_POINTS=200 CROWD_SECONDS=600 TEST_TIMEOUT=1800 scripts/test test/t/crashes.pl test/t/crowd.pl

lint:
	@scripts/lint $(LINTERS)

format:
	@scripts/lint reformat

reference:
	@scripts/server run psql -XqAt -v ON_ERROR_STOP=1 -c 'CREATE EXTENSION pg_winnow' -f scripts/reference.sql >docs/reference.md

dist:
	mkdir -p dist
	git archive --prefix=$(EXTENSION)-$(EXTVERSION)/ -o dist/$(EXTENSION)-$(EXTVERSION).zip HEAD

deb:
	@scripts/deb $(EXTVERSION)

print-%:
	@echo $($*)

.PHONY: test sanitize coverage fuzz test-upgrade endurance demo bench lint format reference dist deb FORCE
.DELETE_ON_ERROR:

EXTENSION = pg_winnow
EXTVERSION = 0.1.0
MODULE_big = pg_winnow

# Bottom layer first. The install script takes each folder's tables.sql, then its other SQL by name.
LAYERS = pg value ledger catalog report intake rule check load run interface worker
layer_sql = $(wildcard src/$(1)/tables.sql) $(filter-out %/tables.sql,$(sort $(wildcard src/$(1)/*.sql src/$(1)/*/*.sql)))
INSTALL_SQL = src/preamble.sql $(foreach layer,$(LAYERS),$(call layer_sql,$(layer))) src/privileges.sql

OBJS = $(patsubst %.c,%.o,$(wildcard src/*.c $(LAYERS:%=src/%/*.c) $(LAYERS:%=src/%/*/*.c)))
ALL_OBJS = $(patsubst %.c,%.o,$(wildcard src/*.c src/*/*.c src/*/*/*.c))
DATA_built = $(EXTENSION)--$(EXTVERSION).sql
SHLIB_LINK = -lpcre2-8
SHLIB_EXPORTS = src/exports.txt
EXTRA_CLEAN = $(ALL_OBJS) $(ALL_OBJS:.o=.d) src/exports.list .built-for test/output

# Warnings are for our code, not the server's headers. The server fixes the parameters of
# SQL-callable functions and callbacks, so many go unused.
PG_CPPFLAGS = -Isrc -isystem $(includedir_server) -isystem $(includedir) -idirafter src/pg/fallback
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

$(DATA_built): $(INSTALL_SQL)
	cat $^ >$@

# Objects made for one server must not be linked for another.
$(ALL_OBJS): .built-for
.built-for: FORCE
	@echo '$(PGXS)' | cmp -s - $@ || echo '$(PGXS)' >$@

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

dist:
	mkdir -p dist
	git archive --prefix=$(EXTENSION)-$(EXTVERSION)/ -o dist/$(EXTENSION)-$(EXTVERSION).zip HEAD

deb:
	@scripts/deb $(EXTVERSION)

print-%:
	@echo $($*)

.PHONY: test sanitize coverage fuzz test-upgrade endurance demo bench lint format dist deb FORCE
.DELETE_ON_ERROR:

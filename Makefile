EXTENSION = pg_winnow
EXTVERSION = 0.1.0
MODULE_big = pg_winnow

# Bottom layer first. The install script takes each folder's tables.sql, then its other SQL by name.
LAYERS = pg value ledger catalog report intake rule check load run worker interface
layer_sql = $(wildcard src/$(1)/tables.sql) $(filter-out %/tables.sql,$(sort $(wildcard src/$(1)/*.sql)))
INSTALL_SQL = src/preamble.sql $(foreach layer,$(LAYERS),$(call layer_sql,$(layer))) src/privileges.sql

OBJS = $(patsubst %.c,%.o,$(wildcard src/*.c $(LAYERS:%=src/%/*.c)))
DATA_built = $(EXTENSION)--$(EXTVERSION).sql
PG_CPPFLAGS = -Isrc
PG_CFLAGS = -MMD -MP
SHLIB_LINK = -lpcre2-8
EXTRA_CLEAN = $(OBJS:.o=.d)

# The server's JIT gains nothing by inlining this library.
override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

$(DATA_built): $(INSTALL_SQL)
	cat $^ >$@

-include $(OBJS:.o=.d)

EXTENSION = batch
EXTVERSION = 0.1.0

MODULE_big = batch
OBJS = $(patsubst %.c,%.o,$(sort $(wildcard src/*.c src/*/*.c)))
PG_CPPFLAGS = -Isrc

# The install script is joined from topic files, in name order.
SCHEMA = $(sort $(wildcard src/schema/*.sql))
DATA_built = $(EXTENSION)--$(EXTVERSION).sql

REGRESS = $(sort $(basename $(notdir $(wildcard sql/*.sql))))

# Nothing here is called from an expression often enough to gain from inlining.
override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

$(OBJS): $(wildcard src/*.h src/*/*.h)

$(DATA_built): $(SCHEMA)
	cat $^ > $@

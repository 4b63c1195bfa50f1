# A library that lets the pgTAP tests call the scanner and the converters.
#
# It has its own copies of them, compiled here with hidden symbols, so that
# calls never reach those of a preloaded batch library.

SRC := $(dir $(lastword $(MAKEFILE_LIST)))../../src
VALUE = arena $(basename $(notdir $(wildcard $(SRC)/value/convert*.c)))

MODULE_big = batch_test
OBJS = batch_test.o test_convert.o test_scan.o \
	scan_default.o scan_portable.o string_portable.o $(VALUE:%=value_%.o)
PG_CPPFLAGS = -I$(SRC)

override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

COMPILE_HIDDEN = $(CC) $(CFLAGS) $(CPPFLAGS) -fvisibility=hidden -c -o $@ $<

value_%.o: $(SRC)/value/%.c
	$(COMPILE_HIDDEN)

scan_default.o: $(SRC)/read/csv_scan.c
	$(COMPILE_HIDDEN)

scan_portable.o: $(SRC)/read/csv_scan.c
	$(COMPILE_HIDDEN) -DBATCH_PORTABLE \
		-Dcsv_scan=csv_scan_portable -Dcsv_scan_scalar=csv_scan_portable_scalar \
		-Dcsv_scan_run=csv_scan_portable_run

string_portable.o: $(SRC)/value/convert_string.c
	$(COMPILE_HIDDEN) -DBATCH_PORTABLE -Dconvert_choose_string=convert_choose_string_portable

$(OBJS): $(wildcard $(SRC)/*.h $(SRC)/value/*.h) $(SRC)/read/csv_scan.h

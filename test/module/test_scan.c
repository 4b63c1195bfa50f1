/*
 * test_scan.c
 *	  Runs the CSV scanners for test/pgtap/scanner.sql, and compares them.
 */
#include "postgres.h"

#include "common/pg_prng.h"
#include "fmgr.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "compat.h"
#include "read/csv_scan.h"

#define MAX_FIELDS 1000
#define GUARD 0xDEADBEEF

typedef CsvScanResult (*Scanner)(const CsvDialect *dialect, const char *data, uint32 size,
								 bool at_end, CsvRecord *record);

/* csv_scan(), compiled with BATCH_PORTABLE */
extern CsvScanResult csv_scan_portable(const CsvDialect *dialect, const char *data, uint32 size,
									   bool at_end, CsvRecord *record);

extern typeof(csv_scan_run) csv_scan_portable_run;

typedef struct Case
{
	CsvDialect dialect;
	const char *data; /* followed by padding */
	uint32 size;
	bool at_end;
	int max_fields;
} Case;

typedef struct Outcome
{
	CsvScanResult result;
	CsvRecord record;
	uint32 field_ends[MAX_FIELDS + CSV_SCAN_PADDING + 1];
} Outcome;

static const char *const result_names[] = {
	[CSV_RECORD] = "record",
	[CSV_INCOMPLETE] = "incomplete",
	[CSV_INCOMPLETE_QUOTE] = "incomplete quote",
	[CSV_UNCLOSED_QUOTE] = "unclosed quote",
	[CSV_TEXT_AFTER_QUOTE] = "text after quote",
	[CSV_TOO_MANY_FIELDS] = "too many fields",
};

PG_FUNCTION_INFO_V1(test_scan);
PG_FUNCTION_INFO_V1(test_scan_compare);

static void
run_scanner(Scanner scanner, const Case *test, Outcome *outcome)
{
	uint32 *guard = &outcome->field_ends[test->max_fields + CSV_SCAN_PADDING];

	/* A reader reuses its record, so nothing may depend on what was in it. */
	outcome->record = (CsvRecord){
		.max_fields = test->max_fields,
		.field_ends = outcome->field_ends,
		.nfields = 77,
		.inner_lines = 77,
		.has_escapes = true,
	};
	*guard = GUARD;
	outcome->result = scanner(&test->dialect, test->data, test->size, test->at_end,
							  &outcome->record);
	if (*guard != GUARD)
		elog(ERROR, "scanner wrote past the end of field_ends");
}

static bool
has_misplaced_quote(const Outcome *outcome)
{
	return outcome->result == CSV_UNCLOSED_QUOTE || outcome->result == CSV_TEXT_AFTER_QUOTE;
}

static bool
same_outcome(const Outcome *a, const Outcome *b)
{
	const CsvRecord *x = &a->record;
	const CsvRecord *y = &b->record;

	if (a->result != b->result)
		return false;
	if (a->result != CSV_RECORD)
		return !has_misplaced_quote(a) || x->nfields == y->nfields;
	return x->nfields == y->nfields && x->length == y->length && x->consumed == y->consumed &&
		   x->inner_lines == y->inner_lines && x->has_escapes == y->has_escapes &&
		   x->is_ascii == y->is_ascii &&
		   memcmp(x->field_ends, y->field_ends, x->nfields * sizeof(uint32)) == 0;
}

static void
append_bytes(StringInfo out, const char *bytes, int length)
{
	for (int i = 0; i < length; i++)
	{
		if (bytes[i] == '\r' || bytes[i] == '\n')
			appendStringInfoString(out, bytes[i] == '\r' ? "\\r" : "\\n");
		else if ((signed char) bytes[i] < ' ' || bytes[i] == '\\')
			appendStringInfo(out, "\\x%02x", (uint8) bytes[i]);
		else
			appendStringInfoChar(out, bytes[i]);
	}
}

/* Shows a record's fields as [plain] or <quoted>, and then what else was found. */
static void
append_outcome(StringInfo out, const Case *test, const Outcome *outcome)
{
	const CsvRecord *record = &outcome->record;

	if (outcome->result != CSV_RECORD)
	{
		appendStringInfoString(out, result_names[outcome->result]);
		if (has_misplaced_quote(outcome))
			appendStringInfo(out, " in field %d", record->nfields);
		return;
	}
	for (int i = 0; i < record->nfields; i++)
	{
		CsvField field = csv_field(&test->dialect, test->data, record, i);

		appendStringInfoChar(out, field.quoted ? '<' : '[');
		append_bytes(out, field.text, field.length);
		appendStringInfoChar(out, field.quoted ? '>' : ']');
	}
	appendStringInfo(out, " %u+%u", record->length, record->consumed - record->length);
	if (record->inner_lines > 0)
		appendStringInfo(out, " lines=%u", record->inner_lines);
	if (record->has_escapes)
		appendStringInfoString(out, " doubled");
	if (!record->is_ascii)
		appendStringInfoString(out, " non-ascii");
}

static Case
case_from_arguments(FunctionCallInfo fcinfo)
{
	bytea *input = PG_GETARG_BYTEA_PP(0);
	uint32 size = VARSIZE_ANY_EXHDR(input);
	Case test = {
		.dialect = {PG_GETARG_CHAR(2), PG_GETARG_CHAR(3), PG_GETARG_BOOL(4), PG_GETARG_BOOL(6),
					PG_GETARG_CHAR(7)},
		.data = memcpy(palloc0(size + CSV_SCAN_PADDING), VARDATA_ANY(input), size),
		.size = size,
		.at_end = PG_GETARG_BOOL(1),
		.max_fields = PG_GETARG_INT32(5),
	};

	if (size == 0 || test.max_fields < 1 || test.max_fields > MAX_FIELDS)
		elog(ERROR, "input or max_fields is out of range");
	return test;
}

/*
 * test_scan(input, at_end, delimiter, quote, spaced, max_fields, trims, escape)
 *
 * Describes what the scalar scanner finds.
 */
Datum
test_scan(PG_FUNCTION_ARGS)
{
	Case test = case_from_arguments(fcinfo);
	Outcome outcome;
	StringInfoData out;

	run_scanner(csv_scan_scalar, &test, &outcome);
	initStringInfo(&out);
	append_outcome(&out, &test, &outcome);
	PG_RETURN_TEXT_P(cstring_to_text(out.data));
}

/* Describes how a fast scanner differs from the scalar one, or returns NULL. */
static char *
find_difference(const Case *test)
{
	static const Scanner scanners[] = {csv_scan, csv_scan_portable};
	Outcome expected;
	Outcome found;
	StringInfoData out;

	run_scanner(csv_scan_scalar, test, &expected);
	for (int i = 0; i < lengthof(scanners); i++)
	{
		run_scanner(scanners[i], test, &found);
		if (same_outcome(&expected, &found))
			continue;

		initStringInfo(&out);
		appendStringInfo(&out, "%s scanner, at_end %d, max_fields %d\ninput: ",
						 i == 0 ? "default" : "portable", test->at_end, test->max_fields);
		append_bytes(&out, test->data, test->size);
		appendStringInfoString(&out, "\npadding: ");
		append_bytes(&out, test->data + test->size, CSV_SCAN_PADDING);
		appendStringInfoString(&out, "\nexpected: ");
		append_outcome(&out, test, &expected);
		appendStringInfoString(&out, "\nfound: ");
		append_outcome(&out, test, &found);
		return out.data;
	}
	return NULL;
}

/* Is each record of the run what the scalar scanner finds there, and as simple as it must be? */
static bool
is_run_right(const Case *test, const RecordRun *run)
{
	for (int n = 0; n < run->count; n++)
	{
		uint32 start = run_start(run, n);
		Case rest = {test->dialect, test->data + start, test->size - start, false, MAX_FIELDS};
		Outcome expected;
		const CsvRecord *record = &expected.record;

		run_scanner(csv_scan_scalar, &rest, &expected);
		if (expected.result != CSV_RECORD || record->nfields != run->field_count ||
			record->length != run_length(run, n) || record->has_escapes ||
			start + record->consumed != run_start(run, n + 1) || record->inner_lines > 0 ||
			(run->is_ascii && !record->is_ascii))
			return false;
		for (int i = 0; i < record->nfields; i++)
		{
			if (start + record->field_ends[i] != run->bounds[n * run->stride + i + 1])
				return false;
		}
	}
	return true;
}

/* Tries runs of each small number of fields.  A NUL is refused later, by the encoding's check. */
static char *
find_wrong_run(const Case *test)
{
	if (!csv_is_plain(&test->dialect) ||
		(test->dialect.quote == '\0' && memchr(test->data, '\0', test->size) != NULL))
		return NULL;
	for (int i = 0; i < 8; i++)
	{
		RecordRun run;
		StringInfoData out;

		run.field_count = 1 + i / 2;
		(i % 2 ? csv_scan_portable_run : csv_scan_run)(&test->dialect, test->data, test->size,
													   RUN_RECORDS, &run);
		if (is_run_right(test, &run))
			continue;
		initStringInfo(&out);
		appendStringInfo(&out, "run of %d records of %d fields\ninput: ", run.count,
						 run.field_count);
		append_bytes(&out, test->data, test->size);
		return out.data;
	}
	return NULL;
}

/* Fills padding with the bytes that would do most harm if they were used. */
static void
fill_padding(char *padding, const CsvDialect *dialect, pg_prng_state *random)
{
	const char bytes[] = {dialect->delimiter, dialect->quote, '\n', '\r', ' ', 'x', '\0', '\xff'};

	for (int i = 0; i < CSV_SCAN_PADDING; i += 16)
	{
		uint64 bits = pg_prng_uint64(random);

		for (int j = 0; j < 16; j++, bits >>= 4)
			padding[i + j] = bytes[bits % lengthof(bytes)];
	}
}

/*
 * test_scan_compare(input, at_end, delimiter, quote, spaced, max_fields, trims, escape,
 *					 shortest, seed)
 *
 * Compares the scanners on each prefix of the input that has at least shortest
 * bytes.  Returns the first difference, or NULL.
 */
Datum
test_scan_compare(PG_FUNCTION_ARGS)
{
	Case test = case_from_arguments(fcinfo);
	uint32 shortest = Max(PG_GETARG_INT32(8), 1);
	char *data = unconstify(char *, test.data);
	pg_prng_state random;

	pg_prng_seed(&random, PG_GETARG_INT64(9));
	for (; test.size >= shortest; test.size--)
	{
		char *difference;

		CHECK_FOR_INTERRUPTS();
		fill_padding(data + test.size, &test.dialect, &random);
		difference = find_difference(&test);
		if (difference == NULL)
			difference = find_wrong_run(&test);
		if (difference != NULL)
			PG_RETURN_TEXT_P(cstring_to_text(difference));
	}
	PG_RETURN_NULL();
}

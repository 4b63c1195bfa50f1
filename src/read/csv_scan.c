/*
 * csv_scan.c
 *	  Finds the end of one CSV record and of its fields, in two ways.
 *
 * csv_scan_scalar() goes byte by byte, and defines the grammar.  csv_scan()
 * turns each block of 64 bytes into masks with a bit per byte, and takes a byte
 * to be quoted if an odd number of quotes precede it.  That holds only while
 * every quote opens a field, closes one or is doubled; a record with any other
 * quote, or with an escape, is scanned again by csv_scan_scalar().
 *
 * csv_scan_run() does the same for many simple records in one pass.  None of them
 * keeps state between calls, so the caller may resume at any line.
 */
#include "postgres.h"

#include "read/csv_scan.h"
#include "read/scan.h"

#define BLOCK_SIZE 64

/* Bit n of each mask describes byte n of a block. */
typedef struct Block
{
	uint64 delimiters;
	uint64 quotes;
	uint64 line_ends; /* CR or LF */
	uint64 ascii;	  /* 1 to 127 */
} Block;

/* What a block leaves to the next. */
typedef struct QuoteState
{
	uint64 inside; /* all ones if it ended within quotes */
	uint64 closed; /* 1 if it ended with a closing quote */
} QuoteState;

/* Whether a quoted or escaped byte ends a line that was not yet counted. */
static inline bool
is_new_line_end(const char *byte)
{
	return byte[0] == '\r' || (byte[0] == '\n' && byte[-1] != '\r');
}

/* Ends the record's last field at a line end, or at the end of the bytes. */
static inline CsvScanResult
end_record(const char *data, uint32 size, bool at_end, uint32 end, CsvRecord *record)
{
	uint32 consumed = end;

	if (unlikely(end == size))
	{
		if (!at_end)
			return CSV_INCOMPLETE;
	}
	else if (data[consumed++] == '\r')
	{
		if (consumed == size && !at_end)
			return CSV_INCOMPLETE;
		if (consumed < size && data[consumed] == '\n')
			consumed++;
	}
	record->field_ends[record->nfields - 1] = end;
	record->length = end;
	record->consumed = consumed;
	return CSV_RECORD;
}

static inline bool
is_escape(const CsvDialect *dialect, const char *data, uint32 size, uint32 position)
{
	return data[position] == dialect->escape && dialect->escape != '\0' && position + 1 < size;
}

/* From an escape, finds the last byte that it applies to. */
static uint32
pass_escape(const char *data, uint32 size, uint32 position, CsvRecord *record)
{
	record->has_escapes = true;
	record->inner_lines += scan_is_line_end(data[++position]);
	return position + (data[position] == '\r' && position + 1 < size && data[position + 1] == '\n');
}

/* From just after an opening quote, finds the closing one, or returns size. */
static uint32
find_closing_quote(const CsvDialect *dialect, const char *data, uint32 size, uint32 position,
				   CsvRecord *record)
{
	for (; position < size; position++)
	{
		if (is_escape(dialect, data, size, position))
			position = pass_escape(data, size, position, record);
		else if (data[position] != dialect->quote)
			record->inner_lines += is_new_line_end(data + position);
		else if (position + 1 < size && data[position + 1] == dialect->quote)
		{
			record->has_escapes = true;
			position++;
		}
		else
			break;
	}
	return position;
}

static uint32
find_unquoted_end(const CsvDialect *dialect, const char *data, uint32 size, uint32 position,
				  CsvRecord *record)
{
	for (; position < size && !scan_is_line_end(data[position]) &&
		   !csv_at_delimiter(dialect, data + position, size - position);
		 position++)
	{
		if (is_escape(dialect, data, size, position))
			position = pass_escape(data, size, position, record);
	}
	return position;
}

static uint32
pass_spaces(const CsvDialect *dialect, const char *data, uint32 size, uint32 position)
{
	while (dialect->trims && position < size && csv_is_space(data[position]) &&
		   !csv_at_delimiter(dialect, data + position, size - position))
		position++;
	return position;
}

static bool
all_ascii(const char *data, uint32 length)
{
	for (uint32 i = 0; i < length; i++)
	{
		if ((signed char) data[i] <= 0)
			return false;
	}
	return true;
}

CsvScanResult
csv_scan_scalar(const CsvDialect *dialect, const char *data, uint32 size, bool at_end,
				CsvRecord *record)
{
	char quote = dialect->quote;
	uint32 position = 0;

	record->inner_lines = 0;
	record->has_escapes = false;
	for (record->nfields = 1; record->nfields <= record->max_fields; record->nfields++)
	{
		if (dialect->spaced && position > 0 && position < size && data[position] == ' ')
			position++;
		position = pass_spaces(dialect, data, size, position);

		if (quote != '\0' && position < size && data[position] == quote)
		{
			position = find_closing_quote(dialect, data, size, position + 1, record);
			if (position == size)
				return at_end ? CSV_UNCLOSED_QUOTE : CSV_INCOMPLETE_QUOTE;
			position = pass_spaces(dialect, data, size, position + 1);
		}
		else
			position = find_unquoted_end(dialect, data, size, position, record);

		if (position == size || scan_is_line_end(data[position]))
		{
			record->is_ascii = all_ascii(data, position);
			return end_record(data, size, at_end, position, record);
		}
		if (!csv_at_delimiter(dialect, data + position, size - position))
			return size - position <= dialect->tail_length && !at_end ? CSV_INCOMPLETE :
																		CSV_TEXT_AFTER_QUOTE;
		record->field_ends[record->nfields - 1] = position;
		position += 1 + dialect->tail_length;
	}
	return CSV_TOO_MANY_FIELDS;
}

#ifdef SWAR_HAVE_SSE2

static inline uint64
gather_bits(__m128i matches, int offset)
{
	return (uint64) (uint32) _mm_movemask_epi8(matches) << offset;
}

/* For _mm_set1_epi8(), gcc stores a byte and loads a word, which stalls each record. */
static inline __m128i
match_byte(__m128i bytes, char c)
{
	return _mm_cmpeq_epi8(bytes, _mm_set1_epi32((int) (uint32) SWAR_EACH(c)));
}

static pg_attribute_always_inline void
classify_part(const char *data, int offset, char delimiter, char quote, Block *block)
{
	__m128i bytes = _mm_loadu_si128((const __m128i *) (data + offset));
	__m128i line_ends = _mm_or_si128(match_byte(bytes, '\n'), match_byte(bytes, '\r'));

	block->delimiters |= gather_bits(match_byte(bytes, delimiter), offset);
	block->quotes |= gather_bits(match_byte(bytes, quote), offset);
	block->line_ends |= gather_bits(line_ends, offset);
	block->ascii |= gather_bits(_mm_cmpgt_epi8(bytes, _mm_setzero_si128()), offset);
}

static pg_attribute_always_inline Block
classify_block(const char *data, char delimiter, char quote)
{
	Block block = {0};

	/* Compilers do not unroll this as a loop at -O2. */
	classify_part(data, 0, delimiter, quote, &block);
	classify_part(data, 16, delimiter, quote, &block);
	classify_part(data, 32, delimiter, quote, &block);
	classify_part(data, 48, delimiter, quote, &block);
	return block;
}

#else

/* Packs the high bits of a word's bytes; no two partial products overlap. */
static inline uint64
gather_bits(uint64 matches, int offset)
{
	return (((matches & SWAR_HIGH_BITS) * UINT64CONST(0x0002040810204081)) >> 56) << offset;
}

static inline Block
classify_block(const char *data, char delimiter, char quote)
{
	Block block = {0};

	for (int offset = 0; offset < BLOCK_SIZE; offset += 8)
	{
		uint64 bytes = swar_load(data + offset);

		block.delimiters |= gather_bits(swar_match(bytes, delimiter), offset);
		block.quotes |= gather_bits(swar_match(bytes, quote), offset);
		block.line_ends |= gather_bits(swar_match(bytes, '\n') | swar_match(bytes, '\r'), offset);
		block.ascii |= gather_bits(~(swar_match(bytes, '\0') | bytes), offset);
	}
	return block;
}

#endif

/* Bit n of the result is the parity of bits 0 to n. */
static inline uint64
prefix_xor(uint64 bits)
{
	bits ^= bits << 1;
	bits ^= bits << 2;
	bits ^= bits << 4;
	bits ^= bits << 8;
	bits ^= bits << 16;
	return bits ^ (bits << 32);
}

/* The bits below the lowest that is set; all of them if none is. */
static inline uint64
bits_before(uint64 bits)
{
	return ~bits & (bits - 1);
}

/*
 * Takes quoted delimiters and line ends out of a block, and notes in the record
 * what the quotes held.  Returns false if the record has a quote out of place.
 */
static inline bool
apply_quotes(Block *block, const char *bytes, uint64 end_of_input, bool starts_field,
			 QuoteState *state, CsvRecord *record)
{
	uint64 inside = prefix_xor(block->quotes) ^ state->inside;
	uint64 ours = bits_before((block->line_ends & ~inside) | end_of_input);
	uint64 opening = block->quotes & inside & ours;
	uint64 closing = block->quotes & ~inside & ours;
	uint64 after_closing = (closing << 1 | state->closed) & ours;
	uint64 field_starts = block->delimiters << 1 | starts_field;

	/* A doubled quote looks like a closing one followed by an opening one. */
	if (unlikely((opening & ~(field_starts | after_closing)) |
				 (after_closing & ~(opening | block->delimiters))))
		return false;
	record->has_escapes |= (opening & after_closing) != 0;

	for (uint64 ends = block->line_ends & ours; ends != 0; ends &= ends - 1)
		record->inner_lines += is_new_line_end(bytes + pg_rightmost_one_pos64(ends));

	block->delimiters &= ~inside;
	block->line_ends &= ~inside;
	state->closed = closing >> 63;

	/* Quotes past the record's last byte must not count. */
	if (likely(ours != 0))
		state->inside = -(uint64) ((inside & (ours ^ (ours >> 1))) != 0);
	return true;
}

/* Stores the position of each bit, and returns the place after the last. */
static inline uint32 *
store_positions(uint32 *positions, uint32 base, uint64 bits)
{
	for (; bits != 0; bits &= bits - 1)
		*positions++ = base + pg_rightmost_one_pos64(bits);
	return positions;
}

/* Knows nothing of escapes, or of a delimiter's tail. */
static CsvScanResult
scan_blocks(const CsvDialect *dialect, const char *data, uint32 size, bool at_end,
			CsvRecord *record)
{
	char delimiter = dialect->delimiter;
	char quote = dialect->quote;
	uint32 *next_end = record->field_ends;
	uint64 not_ascii = 0;
	QuoteState state = {0};

	Assert(delimiter != quote && !scan_is_line_end(delimiter) && !scan_is_line_end(quote));

	record->inner_lines = 0;
	record->has_escapes = false;
	for (uint32 base = 0;; base += BLOCK_SIZE)
	{
		Block block = classify_block(data + base, delimiter, quote);
		uint64 end_of_input = 0;
		uint64 ends;

		if (unlikely(size - base < BLOCK_SIZE))
			end_of_input = UINT64CONST(1) << (size - base);

		if ((block.quotes | state.inside | state.closed) != 0 && quote != '\0' &&
			!apply_quotes(&block, data + base, end_of_input,
						  base == 0 || data[base - 1] == delimiter, &state, record))
			return csv_scan_scalar(dialect, data, size, at_end, record);

		ends = block.line_ends | end_of_input;
		not_ascii |= ~block.ascii & bits_before(ends);
		next_end = store_positions(next_end, base, block.delimiters & bits_before(ends));
		if (unlikely(next_end - record->field_ends >= record->max_fields))
			return CSV_TOO_MANY_FIELDS;

		if (ends != 0)
		{
			record->nfields = next_end - record->field_ends + 1;
			if (unlikely(state.inside))
				return at_end ? CSV_UNCLOSED_QUOTE : CSV_INCOMPLETE_QUOTE;
			record->is_ascii = not_ascii == 0;
			return end_record(data, size, at_end, base + pg_rightmost_one_pos64(ends), record);
		}
	}
}

static pg_noinline CsvScanResult
scan_with_options(const CsvDialect *dialect, const char *data, uint32 size, bool at_end,
				  CsvRecord *record)
{
	if (dialect->tail_length == 0 &&
		scan_blocks(dialect, data, size, at_end, record) == CSV_RECORD &&
		memchr(data, dialect->escape, record->length) == NULL)
		return CSV_RECORD;
	return csv_scan_scalar(dialect, data, size, at_end, record);
}

CsvScanResult
csv_scan(const CsvDialect *dialect, const char *data, uint32 size, bool at_end, CsvRecord *record)
{
	if (unlikely(dialect->escape | dialect->tail_length))
		return scan_with_options(dialect, data, size, at_end, record);
	return scan_blocks(dialect, data, size, at_end, record);
}

/* Takes quoted delimiters out of a block.  Returns the bytes that no record of a run may have. */
static inline uint64
apply_simple_quotes(Block *block, bool starts_field, QuoteState *state)
{
	uint64 inside = prefix_xor(block->quotes) ^ state->inside;
	uint64 closing = block->quotes & ~inside;
	uint64 separators = (block->delimiters | block->line_ends) & ~inside;
	uint64 misplaced = (block->quotes & inside & ~(separators << 1 | starts_field)) |
					   ((closing << 1 | state->closed) & ~separators);

	block->delimiters &= ~inside;
	*state = (QuoteState){-(inside >> 63), closing >> 63};
	return misplaced | (block->line_ends & inside);
}

/* Stores the run's bounds, and the line ends among them.  Returns how many there are of those. */
static int
find_bounds(const CsvDialect *dialect, const char *data, uint32 size, int most, RecordRun *run,
			uint32 *line_ends, int *bound_count)
{
	uint32 *first_bound = (uint32 *) run->bounds + 1;
	uint32 *next_bound = first_bound;
	uint32 *next_line_end = line_ends;
	int most_bounds = Min(most * (run->field_count + 1), RUN_BOUNDS);
	uint64 not_ascii = 0;
	uint64 stops = 0;
	QuoteState state = {0};

	for (uint32 base = 0; stops == 0 && next_bound - first_bound < most_bounds; base += BLOCK_SIZE)
	{
		Block block = classify_block(data + base, dialect->delimiter, dialect->quote);
		uint64 ours;

		if (unlikely(size - base < BLOCK_SIZE))
			stops = UINT64CONST(1) << (size - base);
		if ((block.quotes | state.inside | state.closed) != 0)
			stops |= apply_simple_quotes(&block, (next_bound[-1] + 1) == base, &state);
		ours = bits_before(stops);
		not_ascii |= ~block.ascii & ours;
		next_bound = store_positions(next_bound, base, (block.delimiters | block.line_ends) & ours);
		next_line_end = store_positions(next_line_end, base, block.line_ends & ours);
	}
	run->is_ascii = not_ascii == 0;
	*bound_count = (int) (next_bound - first_bound);
	return (int) (next_line_end - line_ends);
}

void
csv_scan_run(const CsvDialect *dialect, const char *data, uint32 size, int most, RecordRun *run)
{
	uint32 line_ends[RUN_BOUNDS + RUN_SLACK];
	int bound_count;
	int line_end_count;
	int width;

	run->bounds[0] = -1;
	run->quote = dialect->quote;
	line_end_count = find_bounds(dialect, data, size, most, run, line_ends, &bound_count);
	width = line_end_count > 0 && data[line_ends[0]] == '\r' ? 2 : 1;
	run->stride = run->field_count + width - 1;
	most = Min(most, Min(line_end_count / width, bound_count / run->stride));

	/* A record is right if the first line end after its start closes its last field. */
	for (run->count = 0; run->count < most; run->count++)
	{
		uint32 end = line_ends[(Size) run->count * width];

		if (end != (uint32) run->bounds[(Size) run->count * run->stride + run->field_count] ||
			run_start(run, run->count + 1) != end + width || data[end + width - 1] != '\n' ||
			(width == 2 && data[end] != '\r'))
			break;
	}
}

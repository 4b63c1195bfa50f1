/*
 * framing.h
 *	  What the formats share: lines, looking ahead, and a record's text.
 */
#ifndef BATCH_FRAMING_H
#define BATCH_FRAMING_H

#include "read/format.h"
#include "read/scan.h"

/* How deep the values or elements in a record may lie */
#define FRAMING_MAX_NESTING 256

StaticAssertDecl(INPUT_PADDING >= SCAN_WIDTH, "scanning would read past the buffer");

/* The bytes not yet consumed.  They may move in framing_read_more(). */
static inline const char *
framing_text(const Input *input)
{
	return input->data + input->position;
}

static inline uint32
framing_size(const Input *input)
{
	return input->end - input->position;
}

extern Layout *framing_begin(Format *format, Input *input, const WantedColumns *wanted);
extern bool framing_read_more(Input *input, const char *detail);
extern bool framing_has(Input *input, uint32 size);
extern void framing_consume(Input *input, uint32 size);
extern FrameResult framing_take(Input *input, uint32 start, uint32 end, Record *record);
extern uint32 framing_find_line_end(Input *input, uint32 from, bool *is_ascii);
extern FrameResult framing_take_line(Input *input, Record *record);
extern bool framing_is_blank(const char *text, uint32 length);
pg_noreturn extern void framing_refuse(const Input *input, int sqlerrcode, const char *message,
									   const char *hint);

extern void framing_require_option(bool holds, const char *message);

extern Field framing_copy(Field text);
extern ErrorData *framing_recode(Field *text, int from, int to, Arena *arena);
extern ErrorData *framing_record_text(const Input *input, const Record *record, Arena *arena,
									  Field *text);
extern char *framing_append_element(char *literal, Field value);

/* Is all the rest of the input blank?  The buffer may end before that shows. */
static inline bool
framing_rest_is_blank(Input *input)
{
	while (framing_is_blank(framing_text(input), framing_size(input)))
	{
		if (!framing_read_more(input, NULL))
			return true;
	}
	return false;
}

#endif

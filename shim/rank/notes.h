#ifndef MPITRACE_NOTES_H
#define MPITRACE_NOTES_H

#include "rank.h"

void mt_note(unsigned kind, const void *fixed, size_t fixed_words, const void *rest, size_t rest_bytes);
bool mt_notes_have_spare_room(void); /* for one that the ledger can do without */

struct loaded_module {
	uint64_t bias, start, end;   /* of the segment */
	const char *path;            /* NULL if no module holds the address */
	const uint8_t *unwind_index; /* its .eh_frame_hdr, or NULL */
};
struct loaded_module mt_find_module(word address);
void mt_note_module(word address);

#endif

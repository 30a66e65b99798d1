#ifndef MPITRACE_NOTES_H
#define MPITRACE_NOTES_H

#include "rank.h"

void mt_note(unsigned kind, const void *fixed, size_t fixed_words, const void *rest, size_t rest_bytes);
void mt_note_module(word address);

#endif

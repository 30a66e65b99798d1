/* Reads MPITRACE_RECORDING, for both libraries. */
#pragma once
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define RECORDING_VARIABLE "MPITRACE_RECORDING"

/* Copies a field of what config.Recording.Encode wrote, and returns whether it has a value. */
static inline bool read_setting(const char *recording, const char *name, char *value, size_t size) {
	const char *at = recording;
	size_t length = 0, name_length = strlen(name);
	while (at && (strncmp(at, name, name_length) || at[name_length] != '='))
		if ((at = strchr(at, ','))) at++;
	for (at = at ? at + name_length + 1 : ""; *at && *at != ',' && length + 1 < size; at++) {
		unsigned char byte = *at == '+' ? ' ' : *at;
		if (*at == '%' && at[1] && at[2] && sscanf(at + 1, "%2hhx", &byte) == 1) at += 2;
		value[length++] = byte;
	}
	value[length] = 0;
	return length;
}

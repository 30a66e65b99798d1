#pragma once

#include <stdbool.h>
#include <stddef.h>

bool mt_read_file(const char *path, char *text, size_t size);

/* Each names the limit that leaves too little room, or returns NULL. */
const char *mt_descriptor_shortage(void);
const char *mt_task_shortage(void);

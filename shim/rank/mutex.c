#define _GNU_SOURCE
#include "mutex.h"

pthread_mutex_t mt_mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

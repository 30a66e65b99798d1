#include "traits.h"

struct traits mt_traits[MT_MAX_FUNCS];

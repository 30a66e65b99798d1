#ifndef MPITRACE_PAYLOAD_H
#define MPITRACE_PAYLOAD_H

#include "forbid.h"

bool mt_has_bad_payload(const struct checked *k); /* of a call whose ranks and root are valid */

#endif

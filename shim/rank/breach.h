/* Reports that a call breaks a rule of the standard. The analysis has a row for each rule's name. */
#ifndef MPITRACE_BREACH_H
#define MPITRACE_BREACH_H

#include "rank.h"

#define NO_SIDE ((struct mt_side){0})

INLINE struct mt_side side_of(const struct call *c, word site, uint64_t comm) { return (struct mt_side){site, comm, c->func, MT_NO_PEER}; }

/* Keeps the first breach of a rule by a function at a site, and counts the rest. */
void mt_report_breach(const char *rule, struct mt_side call, struct mt_side other, const int64_t values[MT_BREACH_VALUES]);

#define mt_breach(rule, call, other, ...) mt_report_breach(rule, call, other, (const int64_t[MT_BREACH_VALUES]){__VA_ARGS__})

#endif

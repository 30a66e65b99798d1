/* Reads .eh_frame as compilers write it for plain functions, and gives up on anything else. The
 * unwinder of libgcc would have to be loaded, and aborts on what it does not understand. */
#include <string.h>

#include "cfi.h"

#if defined(__x86_64__)
enum { FP = 6, SP = 7 };
#else
enum { FP = 29, SP = 31 };
#endif

enum { UDATA4 = 0x03, PCREL_SDATA4 = 0x1b, DATAREL_SDATA4 = 0x3b, MAX_REMEMBERED = 4 };

struct cursor {
	const uint8_t *at, *end;
};

/* Past its end a cursor gives zeros. */
static uint64_t fixed(struct cursor *c, size_t size) {
	uint64_t value = 0;
	if (c->end - c->at >= (ptrdiff_t)size) memcpy(&value, c->at, size);
	c->at += size;
	return value;
}

static int64_t leb128(struct cursor *c, bool is_signed) {
	uint64_t value = 0, byte, shift = 0;
	do {
		byte = fixed(c, 1);
		value |= (byte & 0x7f) << shift;
	} while ((shift += 7) < 35 && byte & 0x80);
	return is_signed && byte & 0x40 ? value | ~0ULL << shift : value;
}

static int64_t uleb(struct cursor *c) { return leb128(c, false); }
static int64_t sleb(struct cursor *c) { return leb128(c, true); }

static void skip_block(struct cursor *c) {
	int64_t size = uleb(c);
	c->at += size;
}

static struct cursor open_record(const uint8_t *record) {
	int32_t length;
	memcpy(&length, record, 4);
	return (struct cursor){record + 4, record + 4 + (length > 0 ? length : 0)};
}

static const uint8_t *find_fde(const uint8_t *index, word pc) {
	if (memcmp(index, (uint8_t[]){1, PCREL_SDATA4, UDATA4, DATAREL_SDATA4}, 4)) return NULL;
	const struct {
		int32_t start, fde;
	} *table = (const void *)(index + 12);
	size_t low = 0, high = *(const uint32_t *)(index + 8);
	while (low < high) {
		size_t middle = (low + high) / 2;
		if ((word)index + table[middle].start <= pc)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? index + table[low - 1].fde : NULL;
}

struct row {
	int64_t cfa_register, cfa_offset, return_at, fp_at;
};

struct machine {
	int64_t code_factor, data_factor, return_register;
	int64_t ahead; /* bytes of code up to the instruction */
	struct row row, initial, remembered[MAX_REMEMBERED];
	int depth;
};

/* Leaves the cursor at the CIE's instructions. */
static bool read_cie(struct cursor *c, struct machine *m) {
	if (fixed(c, 4) != 0 || fixed(c, 1) != 1 || fixed(c, 1) != 'z') return false;
	struct cursor letters = *c;
	while (fixed(c, 1)) continue;
	m->code_factor = uleb(c);
	m->data_factor = sleb(c);
	m->return_register = fixed(c, 1);
	struct cursor data = *c;
	skip_block(c);
	uleb(&data);
	for (;;) {
		uint8_t letter = fixed(&letters, 1), encoding = fixed(&data, 1);
		if (letter == 'R') return encoding == PCREL_SDATA4;
		if (letter != 'P' && letter != 'L') return false;
		if (letter == 'P') data.at += (encoding & 7) == UDATA4 ? 4 : 8;
	}
}

static void save(struct machine *m, int64_t reg, int64_t offset) {
	if (reg == m->return_register) m->row.return_at = offset;
	if (reg == FP) m->row.fp_at = offset;
}

static void restore(struct machine *m, int64_t reg) { save(m, reg, reg == FP ? m->initial.fp_at : m->initial.return_at); }

static bool run(struct cursor c, struct machine *m) {
	while (c.at < c.end && m->ahead >= 0) {
		uint8_t op = fixed(&c, 1), operand = op & 0x3f;
		int64_t reg;
		switch (op >> 6 ? op & 0xc0 : op) {
		case 0x40: m->ahead -= operand * m->code_factor; break;                                 /* advance_loc */
		case 0x02 ... 0x04: m->ahead -= fixed(&c, 1 << (op - 2)) * m->code_factor; break;       /* advance_loc1, 2, 4 */
		case 0x80: save(m, operand, uleb(&c) * m->data_factor); break;                          /* offset */
		case 0x05: case 0x11: reg = uleb(&c); save(m, reg, leb128(&c, op == 0x11) * m->data_factor); break; /* offset_extended, _sf */
		case 0xc0: restore(m, operand); break;
		case 0x06: restore(m, uleb(&c)); break;
		case 0x07: case 0x08: save(m, uleb(&c), 0); break; /* undefined, same_value */
		case 0x0a:                                         /* remember_state */
			if (m->depth == MAX_REMEMBERED) return false;
			m->remembered[m->depth++] = m->row;
			break;
		case 0x0b: /* restore_state */
			if (!m->depth) return false;
			m->row = m->remembered[--m->depth];
			break;
		case 0x0c: m->row.cfa_register = uleb(&c); m->row.cfa_offset = uleb(&c); break; /* def_cfa */
		case 0x0d: m->row.cfa_register = uleb(&c); break;
		case 0x0e: m->row.cfa_offset = uleb(&c); break;
		case 0x10: /* expression */
			reg = uleb(&c);
			if (reg == FP || reg == m->return_register) return false;
			skip_block(&c);
			break;
		case 0x2e: uleb(&c); break;  /* GNU_args_size */
		case 0x00: case 0x2d: break; /* nop, AARCH64_negate_ra_state */
		default: return false;
		}
	}
	return true;
}

struct unwind_rule mt_unwind_rule(const uint8_t *index, word pc) {
	const struct unwind_rule unknown = {0};
	const uint8_t *record = find_fde(index, pc);
	if (!record) return unknown;
	struct cursor fde = open_record(record), cie = open_record(record + 4 - fixed(&fde, 4));
	struct machine m = {0};
	if (!read_cie(&cie, &m) || !run(cie, &m)) return unknown;
	m.initial = m.row;
	word start = (word)fde.at;
	start += (int32_t)fixed(&fde, 4);
	if (pc - start >= fixed(&fde, 4)) return unknown;
	skip_block(&fde);
	m.ahead = pc - start;
	if (!run(fde, &m) || (m.row.cfa_register != SP && m.row.cfa_register != FP)) return unknown;
	struct unwind_rule rule = {m.row.cfa_offset, m.row.cfa_register == FP, true, m.row.return_at / 8, m.row.fp_at / 8};
	bool fits = rule.cfa_offset == m.row.cfa_offset && 8 * rule.return_slot == m.row.return_at && 8 * rule.fp_slot == m.row.fp_at;
	return fits && rule.return_slot ? rule : unknown;
}

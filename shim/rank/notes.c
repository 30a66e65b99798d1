/* Notes: the rare facts that signatures refer to. */
#define _GNU_SOURCE
#include <link.h>
#include <string.h>

#include "agent.h"
#include "notes.h"

void mt_note(unsigned kind, const void *fixed, size_t fixed_words, const void *rest, size_t rest_bytes) {
	uint64_t *ring = (uint64_t *)((char *)mt.header + MT_NOTES_AT);
	size_t length = fixed_words + (rest_bytes + 7) / 8;
	bool locked = lock_shared();
	uint64_t head = mt.header->note_head;
	if (head + 1 + length <= LOAD(mt.header->note_tail) + MT_NOTE_WORDS) {
		ring[head++ % MT_NOTE_WORDS] = (uint64_t)kind << 48 | length;
		for (size_t i = 0; i < fixed_words; i++) memcpy(&ring[head++ % MT_NOTE_WORDS], (const char *)fixed + 8 * i, 8);
		for (size_t done = 0; done < rest_bytes; done += 8) {
			uint64_t value = 0;
			memcpy(&value, (const char *)rest + done, rest_bytes - done < 8 ? rest_bytes - done : 8);
			ring[head++ % MT_NOTE_WORDS] = value;
		}
		PUBLISH(mt.header->note_head, head);
		if (head / (MT_NOTE_WORDS / 8) != (head - 1 - length) / (MT_NOTE_WORDS / 8)) mt_tell_agent(MT_DRAIN);
	} else {
		mark_uncounted(MT_UNCOUNTED_OPERATIONS);
	}
	unlock_shared(locked);
}

bool mt_notes_have_spare_room(void) { return mt.header->note_head - LOAD(mt.header->note_tail) < MT_NOTE_WORDS / 2; }

enum { MAX_MODULES = 256 };

struct search {
	word address;
	struct loaded_module module;
};

static int search_module(struct dl_phdr_info *object, size_t size, void *data) {
	(void)size;
	struct search *search = data;
	const uint8_t *unwind_index = NULL;
	for (const ElfW(Phdr) *p = object->dlpi_phdr; p < object->dlpi_phdr + object->dlpi_phnum; p++) {
		word start = object->dlpi_addr + p->p_vaddr;
		if (p->p_type == PT_GNU_EH_FRAME) unwind_index = (const uint8_t *)start;
		if (p->p_type == PT_LOAD && search->address - start < p->p_memsz)
			search->module = (struct loaded_module){object->dlpi_addr, start, start + p->p_memsz, object->dlpi_name, NULL};
	}
	if (search->module.path) search->module.unwind_index = unwind_index;
	return search->module.path != NULL;
}

struct loaded_module mt_find_module(word address) {
	struct search search = {.address = address};
	dl_iterate_phdr(search_module, &search);
	return search.module;
}

/* Tells which file holds a call site now, because the process may be gone when the agent looks. */
void mt_note_module(word address) {
	static struct loaded_module noted[MAX_MODULES];
	static size_t count;
	size_t known = LOAD(count);
	for (size_t i = 0; i < known; i++)
		if (address >= noted[i].start && address < noted[i].end) return;

	if (known == MAX_MODULES) return;
	struct loaded_module module = mt_find_module(address);
	if (!module.path) return;
	mt_note(MT_NOTE_MODULE, &module, 3, module.path, strlen(module.path));
	bool locked = lock_shared();
	if (count < MAX_MODULES) {
		noted[count] = module;
		PUBLISH(count, count + 1);
	}
	unlock_shared(locked);
}

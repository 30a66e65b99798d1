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

enum { MAX_MODULES = 256 };

struct module {
	uint64_t bias, start, end;
};

struct search {
	word address;
	struct module module;
	const char *path;
};

static int find_module(struct dl_phdr_info *object, size_t size, void *data) {
	(void)size;
	struct search *search = data;
	for (const ElfW(Phdr) *p = object->dlpi_phdr; p < object->dlpi_phdr + object->dlpi_phnum; p++) {
		word start = object->dlpi_addr + p->p_vaddr;
		if (p->p_type != PT_LOAD || search->address - start >= p->p_memsz) continue;
		search->module = (struct module){object->dlpi_addr, start, start + p->p_memsz};
		search->path = object->dlpi_name;
		return 1;
	}
	return 0;
}

/* Tells which file holds a call site now, because the process may be gone when the agent looks. */
void mt_note_module(word address) {
	static struct module noted[MAX_MODULES];
	static size_t count;
	size_t known = LOAD(count);
	for (size_t i = 0; i < known; i++)
		if (address >= noted[i].start && address < noted[i].end) return;

	struct search search = {.address = address};
	if (known == MAX_MODULES || !dl_iterate_phdr(find_module, &search)) return;
	mt_note(MT_NOTE_MODULE, &search.module, 3, search.path, strlen(search.path));
	bool locked = lock_shared();
	if (count < MAX_MODULES) {
		noted[count] = search.module;
		PUBLISH(count, count + 1);
	}
	unlock_shared(locked);
}

/* Reads and rewrites modules' global offset tables. Unlike a preloaded symbol, a new entry leaves the
 * calls of the program and of every other library alone. */
#define _GNU_SOURCE
#include "imports.h"

#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__x86_64__)
#define IS_TABLE_ENTRY(type) ((type) == R_X86_64_JUMP_SLOT || (type) == R_X86_64_GLOB_DAT)
#else
#define IS_TABLE_ENTRY(type) ((type) == R_AARCH64_JUMP_SLOT || (type) == R_AARCH64_GLOB_DAT)
#endif

struct module {
	word address, bias; /* an address of zero stands for any module */
	word dynamic[DT_NUM], relative_count;
	word sealed, sealed_end; /* the pages that the loader has made read-only */
};

static word page_of(word address) { return address & -(word)getpagesize(); }

static int read_module(struct dl_phdr_info *object, size_t size, void *data) {
	(void)size;
	struct module *m = data;
	const ElfW(Dyn) *dynamic = NULL;
	bool holds = !m->address;
	m->bias = object->dlpi_addr;
	m->sealed = m->sealed_end = 0;
	for (const ElfW(Phdr) *p = object->dlpi_phdr; p < object->dlpi_phdr + object->dlpi_phnum; p++) {
		word start = m->bias + p->p_vaddr;
		holds |= p->p_type == PT_LOAD && m->address - start < p->p_memsz;
		if (p->p_type == PT_DYNAMIC && p->p_flags & PF_W) dynamic = (const void *)start; /* else it holds no true addresses */
		if (p->p_type == PT_GNU_RELRO) m->sealed = page_of(start), m->sealed_end = page_of(start + p->p_memsz);
	}
	for (; holds && dynamic && dynamic->d_tag != DT_NULL; dynamic++) {
		if (dynamic->d_tag == DT_RELACOUNT) m->relative_count = dynamic->d_un.d_val;
		if (dynamic->d_tag >= 0 && dynamic->d_tag < DT_NUM) m->dynamic[dynamic->d_tag] = dynamic->d_un.d_val;
	}
	return holds;
}

static void replace(const struct module *m, word entry, void *replacement) {
	bool sealed = entry >= m->sealed && entry < m->sealed_end;
	if (sealed && mprotect((void *)page_of(entry), 1, PROT_READ | PROT_WRITE)) return;
	__atomic_store_n((void **)entry, replacement, __ATOMIC_RELEASE);
	if (sealed) mprotect((void *)page_of(entry), 1, PROT_READ);
}

/* Returns NULL if the relocation is not that of an import. */
static const char *name_of_import(const struct module *m, const ElfW(Rela) *relocation) {
	if (!IS_TABLE_ENTRY(ELF64_R_TYPE(relocation->r_info))) return NULL;
	const ElfW(Sym) *symbol = (const ElfW(Sym) *)m->dynamic[DT_SYMTAB] + ELF64_R_SYM(relocation->r_info);
	return symbol->st_shndx == SHN_UNDEF ? (const char *)m->dynamic[DT_STRTAB] + symbol->st_name : NULL;
}

static void replace_among(const struct module *m, word table, size_t first, size_t bytes, const struct import *imports, size_t count) {
	const ElfW(Rela) *relocations = (const void *)table;
	for (size_t i = first; table > m->bias && i < bytes / sizeof *relocations; i++) {
		const char *name = name_of_import(m, &relocations[i]);
		for (size_t k = 0; name && k < count; k++)
			if (!strcmp(name, imports[k].name)) replace(m, m->bias + relocations[i].r_offset, imports[k].replacement);
	}
}

void mt_replace_imports(word address, const struct import *imports, size_t count) {
	struct module m = {.address = address};
	if (!dl_iterate_phdr(read_module, &m)) return;
	replace_among(&m, m.dynamic[DT_RELA], m.relative_count, m.dynamic[DT_RELASZ], imports, count);
	replace_among(&m, m.dynamic[DT_JMPREL], 0, m.dynamic[DT_PLTRELSZ], imports, count);
}

static bool is_among(const struct module *m, word table, size_t first, size_t bytes, const char *part) {
	const ElfW(Rela) *relocations = (const void *)table;
	for (size_t i = first; table > m->bias && i < bytes / sizeof *relocations; i++) {
		const char *name = name_of_import(m, &relocations[i]);
		if (name && strcasestr(name, part)) return true;
	}
	return false;
}

struct search {
	const char *part, *skipped;
};

static int search_module(struct dl_phdr_info *object, size_t size, void *data) {
	const struct search *search = data;
	struct module m = {0};
	if (search->skipped && strstr(object->dlpi_name, search->skipped)) return false;
	read_module(object, size, &m);
	return is_among(&m, m.dynamic[DT_RELA], m.relative_count, m.dynamic[DT_RELASZ], search->part) ||
	       is_among(&m, m.dynamic[DT_JMPREL], 0, m.dynamic[DT_PLTRELSZ], search->part);
}

bool mt_is_imported(const char *part, const char *skipped) { return dl_iterate_phdr(search_module, &(struct search){part, skipped}); }

/* A program asks whether a function exists by testing a weak reference to it. Our entry points
 * would make every such test succeed, so the references that only we satisfy are cleared. */
#include "preload.h"

#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__x86_64__)
#define IS_ADDRESS_RELOCATION(type) ((type) == R_X86_64_GLOB_DAT || (type) == R_X86_64_64)
#else
#define IS_ADDRESS_RELOCATION(type) ((type) == R_AARCH64_GLOB_DAT || (type) == R_AARCH64_ABS64)
#endif

enum { MAX_REFERENCES = 1024 };

static struct reference {
	const char *name;
	void **slot;
	bool read_only;
} references[MAX_REFERENCES];

static const ElfW(Phdr) *segment(const struct dl_phdr_info *object, ElfW(Word) type) {
	for (int i = 0; i < object->dlpi_phnum; i++)
		if (object->dlpi_phdr[i].p_type == type) return &object->dlpi_phdr[i];
	return NULL;
}

static uintptr_t page_of(uintptr_t address) { return address & -(uintptr_t)getpagesize(); }

static bool is_read_only(const struct dl_phdr_info *object, uintptr_t address) {
	const ElfW(Phdr) *relro = segment(object, PT_GNU_RELRO);
	if (!relro) return false;
	uintptr_t start = object->dlpi_addr + relro->p_vaddr;
	return address >= page_of(start) && address < page_of(start + relro->p_memsz);
}

static int collect(struct dl_phdr_info *object, size_t size, void *data) {
	(void)size;
	size_t *found = data, relative = 0;
	uintptr_t value[DT_NUM] = {0};
	const ElfW(Phdr) *dynamic = segment(object, PT_DYNAMIC);
	/* Only a writable dynamic section has been relocated to true addresses. */
	if (!dynamic || !(dynamic->p_flags & PF_W)) return 0;
	for (const ElfW(Dyn) *d = (void *)(object->dlpi_addr + dynamic->p_vaddr); d->d_tag != DT_NULL; d++) {
		if (d->d_tag == DT_RELACOUNT) relative = d->d_un.d_val;
		if (d->d_tag >= 0 && d->d_tag < DT_NUM) value[d->d_tag] = d->d_un.d_val;
	}
	if (value[DT_TEXTREL] || value[DT_FLAGS] & DF_TEXTREL || value[DT_RELA] < object->dlpi_addr) return 0;

	const ElfW(Rela) *relocations = (void *)value[DT_RELA];
	for (size_t i = relative; i < value[DT_RELASZ] / sizeof *relocations && *found < MAX_REFERENCES; i++) {
		if (!IS_ADDRESS_RELOCATION(ELF64_R_TYPE(relocations[i].r_info))) continue;
		const ElfW(Sym) *symbol = (const ElfW(Sym) *)value[DT_SYMTAB] + ELF64_R_SYM(relocations[i].r_info);
		if (ELF64_ST_BIND(symbol->st_info) != STB_WEAK || symbol->st_shndx != SHN_UNDEF) continue;
		uintptr_t slot = object->dlpi_addr + relocations[i].r_offset;
		if (is_own_address(*(void **)slot))
			references[(*found)++] = (struct reference){(const char *)value[DT_STRTAB] + symbol->st_name, (void **)slot, is_read_only(object, slot)};
	}
	return 0;
}

/* It runs at load too, since a program may ask before it starts MPI, or have no MPI at all. */
__attribute__((constructor)) void hide_missing_functions(void) {
	size_t found = 0;
	dl_iterate_phdr(collect, &found);
	for (const struct reference *r = references; r < references + found; r++) {
		void *page = (void *)page_of((uintptr_t)r->slot);
		if (find_next(r->name) || (r->read_only && mprotect(page, 1, PROT_READ | PROT_WRITE))) continue;
		*r->slot = NULL;
		if (r->read_only) mprotect(page, 1, PROT_READ);
	}
}

/* The exported entry points. Each jumps through its slot in `targets` with every argument and the
 * return address untouched, and has `resolve` fill the slot first if it is empty. A Fortran entry
 * also notes its caller, because the C call that follows comes from inside the binding library. */

#if defined(__x86_64__)

#define LANDING "endbr64\n"
#define JUMP(index)                              \
	"mov targets+8*" #index "(%rip), %r11\n" \
	"test %r11, %r11\n"                      \
	"jz 1f\n"                                \
	"jmp *%r11\n"                            \
	"1: mov $" #index ", %r11d\n"            \
	"jmp resolve_and_jump\n"
#define NOTE_CALLER(func)                             \
	"mov fortran_caller@gottpoff(%rip), %r10\n"   \
	"mov (%rsp), %r11\n"                          \
	"mov %r11, %fs:(%r10)\n"                      \
	"movq $" #func ", %fs:8(%r10)\n"

__asm__(".text\n"
	"resolve_and_jump: .cfi_startproc\n"
	".irp r, rdi, rsi, rdx, rcx, r8, r9, rax\n push %\\r\n .cfi_adjust_cfa_offset 8\n .endr\n"
	"mov %r11d, %edi\n"
	"call resolve\n"
	"mov %rax, %r11\n"
	".irp r, rax, r9, r8, rcx, rdx, rsi, rdi\n pop %\\r\n .cfi_adjust_cfa_offset -8\n .endr\n"
	"jmp *%r11\n"
	".cfi_endproc\n");

#elif defined(__aarch64__)

#define LANDING "hint 34\n" /* bti c */
#define JUMP(index)                                       \
	"adrp x16, targets+8*" #index "\n"                \
	"ldr x16, [x16, :lo12:targets+8*" #index "]\n"    \
	"cbz x16, 1f\n"                                   \
	"br x16\n"                                        \
	"1: mov x17, " #index "\n"                        \
	"b resolve_and_jump\n"
#define NOTE_CALLER(func)                                   \
	"adrp x16, :gottprel:fortran_caller\n"              \
	"ldr x16, [x16, :gottprel_lo12:fortran_caller]\n"   \
	"mrs x17, tpidr_el0\n"                              \
	"add x16, x16, x17\n"                               \
	"mov x17, " #func "\n"                              \
	"stp x30, x17, [x16]\n"

__asm__(".text\n.p2align 2\n"
	"resolve_and_jump: .cfi_startproc\n"
	"stp x29, x30, [sp, -80]!\n"
	".cfi_def_cfa_offset 80\n .cfi_offset 29, -80\n .cfi_offset 30, -72\n"
	"stp x0, x1, [sp, 16]\n stp x2, x3, [sp, 32]\n stp x4, x5, [sp, 48]\n stp x6, x7, [sp, 64]\n"
	"mov w0, w17\n"
	"bl resolve\n"
	"mov x16, x0\n"
	"ldp x0, x1, [sp, 16]\n ldp x2, x3, [sp, 32]\n ldp x4, x5, [sp, 48]\n ldp x6, x7, [sp, 64]\n"
	"ldp x29, x30, [sp], 80\n"
	".cfi_def_cfa_offset 0\n .cfi_restore 29\n .cfi_restore 30\n"
	"br x16\n"
	".cfi_endproc\n");

#else
#error "mpitrace supports x86-64 and arm64"
#endif

#define FUNCTION(name, body)                                                                  \
	__asm__(".text\n.p2align 4\n.globl " name "\n.type " name ", %function\n" name ":\n" \
		".cfi_startproc\n" LANDING body ".cfi_endproc\n.size " name ", .-" name "\n");
#define OPTIONAL_FUNCTION(name, body) \
	FUNCTION("stub_" name, body) __asm__(".symver stub_" name ", " name "@MPITRACE\n");

#define ENTRY(index, name, starts) FUNCTION(#name, JUMP(index))
#define OPTIONAL_ENTRY(index, name, starts) OPTIONAL_FUNCTION(#name, JUMP(index))
#define FORTRAN_ENTRY(index, name, func) OPTIONAL_FUNCTION(#name, NOTE_CALLER(func) JUMP(index))
#include "entries.h"

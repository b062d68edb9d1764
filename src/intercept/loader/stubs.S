#include <asm/unistd.h>

#include "intercept/loader/stubs.hpp"

        .text

// `null` is an argument that must be 0, and `results` are those that must be near, as in quick_query.hpp.
        .macro shortcut number, null, results:vararg
        .org rollcage_shortcuts + \number * ROLLCAGE_SHORTCUT_SIZE, 0xcc
        .cfi_startproc
        endbr64
        lea rollcage_shortcut_exports + \number * ROLLCAGE_EXPORT_SIZE(%rip), %r11
        .ifnc \null, none
        test %\null, %\null
        jnz 2f
        .endif
        .irp result, \results
        lea -8(%\result), %rax
        sub %rsp, %rax
        shr $12, %rax
        jnz 2f
        .endr
        .irp register, rdi, rsi, rdx
        push %\register
        .cfi_adjust_cfa_offset 8
        .endr
        call *8(%r11)
        .irp register, rdx, rsi, rdi
        pop %\register
        .cfi_adjust_cfa_offset -8
        .endr
        test %eax, %eax
        jnz 2f
        ret
2:      jmp *rollcage_shortcut_exports + \number * ROLLCAGE_EXPORT_SIZE(%rip)
        .cfi_endproc
        .endm

        .globl rollcage_shortcuts
        .hidden rollcage_shortcuts
        .balign ROLLCAGE_SHORTCUT_SIZE
rollcage_shortcuts:
        shortcut 0, rsi, rdi
        shortcut 1, none, rsi, rdx
        shortcut 2, none, rdi
        shortcut 3, none, rdi

// Stub N jumps to the target of rollcage_exports[N], and leaves that Export's address in r11, which no
// calling convention keeps or passes arguments in.
        .globl rollcage_stubs
        .hidden rollcage_stubs
        .balign ROLLCAGE_STUB_SIZE
rollcage_stubs:
        .cfi_startproc
        .set index, 0
        .rept ROLLCAGE_STUB_COUNT
        endbr64
        lea rollcage_exports + index * ROLLCAGE_EXPORT_SIZE(%rip), %r11
        jmp *(%r11)
        .balign ROLLCAGE_STUB_SIZE
        .set index, index + 1
        .endr
        .cfi_endproc

// The target of an Export that has never been called: binds it, then makes the call with its arguments intact.
        .globl rollcage_first_call
        .hidden rollcage_first_call
rollcage_first_call:
        .cfi_startproc
        endbr64
        push %rbp
        .cfi_def_cfa_offset 16
        .cfi_offset %rbp, -16
        mov %rsp, %rbp
        .cfi_def_cfa_register %rbp
        .irp register, rdi, rsi, rdx, rcx, r8, r9, rax
        push %\register
        .endr
        sub $128, %rsp
        and $-16, %rsp
        .irp number, 0, 1, 2, 3, 4, 5, 6, 7
        movaps %xmm\number, 16 * \number(%rsp)
        .endr
        mov %r11, %rdi
        call rollcage_resolve
        mov %rax, %r11
        .irp number, 0, 1, 2, 3, 4, 5, 6, 7
        movaps 16 * \number(%rsp), %xmm\number
        .endr
        lea -56(%rbp), %rsp
        .irp register, rax, r9, r8, rcx, rdx, rsi, rdi
        pop %\register
        .endr
        pop %rbp
        .cfi_def_cfa %rsp, 8
        jmp *%r11
        .cfi_endproc

// Called in place of the instruction in libc that loads the number of a system call, whose work it does last.
// The call's arguments are in their registers, and the check gets them as a structure. See children.cpp.
        .macro before name, number
        .globl rollcage_before_\name
        .hidden rollcage_before_\name
rollcage_before_\name:
        .cfi_startproc
        push %rbp
        .cfi_def_cfa_offset 16
        .cfi_offset %rbp, -16
        mov %rsp, %rbp
        .cfi_def_cfa_register %rbp
        .irp register, r9, r8, r10, rdx, rsi, rdi
        push %\register
        .endr
        mov %rsp, %rdi
        and $-16, %rsp
        call rollcage_check_\name
        lea -48(%rbp), %rsp
        .irp register, rdi, rsi, rdx, r10, r8, r9
        pop %\register
        .endr
        pop %rbp
        .cfi_def_cfa %rsp, 8
        mov $\number, %eax
        ret
        .cfi_endproc
        .endm

        before execve, __NR_execve
        before execveat, __NR_execveat

        .section .note.GNU-stack, "", @progbits

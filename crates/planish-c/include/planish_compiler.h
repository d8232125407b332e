/* Compiles LLVM IR to an object file, assembly, or code in this process.
 *
 * Link with libplanish_c.so or libplanish_c.a, which also have all that planish.h declares.
 *
 * A function that can fail returns NULL on success, and otherwise an error that the caller must free. Strings are
 * UTF-8 and end with a zero. Any thread may call any function; only planish_options_set needs its object to itself.
 * Each function that frees takes NULL too. */
#ifndef PLANISH_COMPILER_H
#define PLANISH_COMPILER_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct planish_error planish_error;

/* One line, with the file, the place in it and the function where those are known. It lasts as long as the error. */
const char *planish_error_message(const planish_error *error);
void planish_error_free(planish_error *error);

/* A module, as bitcode or text. Errors call it `name`, which may be NULL. */
typedef struct {
    const char *name;
    const void *bytes;
    size_t size;
} planish_input;

/* Wherever options are taken, NULL gives the defaults. */
typedef struct planish_options planish_options;

planish_options *planish_options_new(void);
void planish_options_free(planish_options *options);

/* The keys are the long options of `planish compile`, without their dashes:
 *
 *   level              0, 1, 2 (the default), 3 or s
 *   jobs               how many threads; 1 by default
 *   target, cpu, features, export, assume-unkept-return-slots
 *   relocation-model   static, pie or pic
 *   frame-pointer      all, non-leaf or none
 *   gc-roots           stack or registers
 *   gc-collector       moving or non-moving
 *   gc-frame-base      sp or fp
 *   stack-maps         llvm (the default for objects) or compact (the default for a JIT)
 *   gc-polls, function-sections, data-sections, no-trampolines, verify-each      true or false */
planish_error *planish_options_set(planish_options *options, const char *key, const char *value);

enum { PLANISH_OBJECT, PLANISH_ASSEMBLY, PLANISH_LLVM_IR };

/* A zero follows the bytes, and is not counted. */
typedef struct {
    char *bytes;
    size_t size;
} planish_buffer;

void planish_buffer_free(planish_buffer *buffer);

/* Compiles one module, or several as one program, to one of the three above. On failure `output` is empty. */
planish_error *planish_compile(const planish_input *inputs, size_t count, int emit, const planish_options *options,
                               planish_buffer *output);

/* Checks that a module is well formed, including the functions that nothing uses. */
planish_error *planish_verify(const planish_input *input);

/* `file` is NULL and `line` 0 without debug information. */
typedef struct {
    const char *text, *file;
    uint32_t line, column;
} planish_note;

/* What the optimizer did or could not do. The first note says what, and the others why. */
typedef struct {
    const char *kind, *symbol;
    const planish_note *notes;
    size_t note_count;
    const char *const *fixes;
    size_t fix_count;
} planish_remark;

/* Optimizes, and then calls `visit` on this thread with each remark, which lasts only for that call. */
planish_error *planish_explain(const planish_input *inputs, size_t count, const planish_options *options,
                               void (*visit)(const planish_remark *remark, void *context), void *context);

/* Compiles modules into this process. A name that a module lacks is looked up in the earlier modules, the newest first;
 * then among those that were provided; and then in the process. Its modules may outlive it. */
typedef struct planish_jit planish_jit;
typedef struct planish_code planish_code;

planish_jit *planish_jit_new(void);
void planish_jit_free(planish_jit *jit);
planish_error *planish_jit_provide(planish_jit *jit, const char *name, const void *address);

/* Lists the functions that are added from now on in /tmp/perf-PID.map. */
planish_error *planish_jit_write_perf_map(planish_jit *jit);

/* Compiles and loads, registers unwind tables and compact stack maps, and runs the constructors. */
planish_error *planish_jit_add(planish_jit *jit, const planish_input *inputs, size_t count,
                               const planish_options *options, planish_code **code);

/* The address of an exported function or variable, or NULL. */
void *planish_code_symbol(const planish_code *code, const char *name);

/* The module's section with stack maps in LLVM's format at `index`, from 0, or NULL if it has no more. */
const void *planish_code_llvm_stack_maps(const planish_code *code, size_t index, size_t *size);

/* Makes each patchpoint with this id call `function`. No thread may be within one that was not a call already. */
planish_error *planish_code_patch_call(planish_code *code, uint64_t id, const void *function);

/* Writes machine code over some of the module's. Other threads see all of it or none. */
planish_error *planish_code_patch(planish_code *code, void *address, const void *bytes, size_t size);

/* Runs the destructors and frees the code, now or when the last module that uses it is freed. */
void planish_code_free(planish_code *code);

#ifdef __cplusplus
}
#endif

#endif

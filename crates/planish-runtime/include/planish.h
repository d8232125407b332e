/* Finds and updates the roots of code that Planish compiled with --stack-maps compact.
 *
 * Link with libplanish_runtime.a. Nothing here allocates, apart from the two functions that register. */
#ifndef PLANISH_H
#define PLANISH_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Registers the maps of the executable and of the shared libraries that are loaded now. Call it at start-up, and
 * after dlopen or dlclose. Returns 0, or -1 if a map has a version that this runtime cannot read. */
int32_t planish_register_loaded(void);

/* The same for code that is compiled into memory. The bytes are its .note.planish.stackmaps, and must stay. */
int32_t planish_register(const void *notes, size_t size);

/* Gives the address that the program is to use for an object from now on. It never gets null, and may get one object
 * several times. */
typedef void *planish_forward(void *object, void *context);

/* Replaces each root of this thread, on the stack or in a register, and moves derived pointers along. The order is
 * the same each time. Returns the number of managed frames. */
size_t planish_update_roots(planish_forward *forward, void *context);

/* A managed frame. It is valid only while it is being visited. */
typedef struct planish_frame planish_frame;

/* Visits the managed frames of this thread, from the innermost out. */
void planish_walk(void (*visit)(planish_frame *frame, void *context), void *context);

/* The "statepoint-id" of the call that the frame is in. */
uint64_t planish_frame_id(const planish_frame *frame);

uintptr_t planish_frame_return_address(const planish_frame *frame);

/* Writes at most `capacity` operands of the call's "deopt" bundle, and returns how many it has. */
size_t planish_frame_deopt_values(const planish_frame *frame, uint64_t *values, size_t capacity);

void planish_frame_update_roots(planish_frame *frame, planish_forward *forward, void *context);

#ifdef __cplusplus
}
#endif

#endif

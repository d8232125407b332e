/* The whole of the small C library that programs for MRISC32 are linked with. */
#ifndef __PLANISH_LIBRARY_H
#define __PLANISH_LIBRARY_H
#include <stddef.h>
#ifdef __cplusplus
extern "C" {
#endif

#define EOF (-1)
#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define isnan(x) __builtin_isnan(x)
#define isinf(x) __builtin_isinf(x)

typedef struct __stream FILE;
#define stdout ((FILE *)1)
#define stderr ((FILE *)2)

int getchar(void);
int putchar(int);
int puts(const char *);
int fputc(int, FILE *);
int fputs(const char *, FILE *);
size_t fwrite(const void *, size_t, size_t, FILE *);
int fflush(FILE *);
int printf(const char *, ...);
int fprintf(FILE *, const char *, ...);
int sprintf(char *, const char *, ...);
int snprintf(char *, size_t, const char *, ...);
int vprintf(const char *, __builtin_va_list);
int vfprintf(FILE *, const char *, __builtin_va_list);
int vsnprintf(char *, size_t, const char *, __builtin_va_list);

void *malloc(size_t);
void *calloc(size_t, size_t);
void *realloc(void *, size_t);
void free(void *);
int abs(int);
long labs(long);
int atoi(const char *);
int atexit(void (*)(void));
__attribute__((noreturn)) void exit(int);
__attribute__((noreturn)) void abort(void);
__attribute__((noreturn)) void __assertion_failed(const char *, int, const char *);

void *memcpy(void *, const void *, size_t);
void *memmove(void *, const void *, size_t);
void *memset(void *, int, size_t);
int memcmp(const void *, const void *, size_t);
void *memchr(const void *, int, size_t);
size_t strlen(const char *);
int strcmp(const char *, const char *);
int strncmp(const char *, const char *, size_t);
char *strcpy(char *, const char *);
char *strcat(char *, const char *);
char *strchr(const char *, int);

double fabs(double), sqrt(double), floor(double), ceil(double), trunc(double);
float fabsf(float), sqrtf(float), floorf(float), ceilf(float), truncf(float);

#ifdef __cplusplus
}
#endif
#endif

#undef assert
#ifdef NDEBUG
#define assert(condition) ((void)0)
#else
#define assert(condition) ((condition) ? (void)0 : __assertion_failed(__FILE__, __LINE__, #condition))
#endif

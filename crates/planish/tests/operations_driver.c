/* Calls the cases that the file `runs` asks for, and prints the buffer that each has written. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(void) {
    FILE *runs = fopen("runs", "rb");
    struct { size_t number, input_bytes, output_bytes; } run;
    while (fread(&run, sizeof run, 1, runs) == 1) {
        char name[32], *inputs = malloc(run.input_bytes + 1), *outputs = malloc(run.output_bytes + 1);
        if (fread(inputs, 1, run.input_bytes, runs) != run.input_bytes) return 1;
        snprintf(name, sizeof name, "case%zu", run.number);
        ((void (*)(char *, char *))dlsym(RTLD_DEFAULT, name))(inputs, memset(outputs, 0xa5, run.output_bytes));
        fwrite(outputs, 1, run.output_bytes, stdout);
        free(inputs);
        free(outputs);
    }
    return 0;
}

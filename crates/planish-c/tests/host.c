/* Uses every function of the interface, and writes an object to its argument. */
#include <assert.h>
#include <planish.h>
#include <planish_compiler.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static planish_input module(const char *text) { return (planish_input){"test.ll", text, strlen(text)}; }

static void succeeds(planish_error *error) {
    if (error) {
        fprintf(stderr, "%s\n", planish_error_message(error));
        exit(1);
    }
}

static void fails(planish_error *error, const char *message) {
    if (!strstr(planish_error_message(error), message)) {
        fprintf(stderr, "`%s` lacks `%s`\n", planish_error_message(error), message);
        exit(1);
    }
    planish_error_free(error);
}

static void compiles(const char *path) {
    planish_input inputs[] = {
        module("define i32 @seven() { ret i32 7 }"),
        module("declare i32 @seven()\ndefine i32 @main() { %x = call i32 @seven()\n %y = mul i32 %x, 6\n ret i32 %y }"),
    };
    planish_options *options = planish_options_new();
    planish_buffer output;
    succeeds(planish_options_set(options, "export", "main"));
    succeeds(planish_options_set(options, "level", "3"));
    succeeds(planish_compile(inputs, 2, PLANISH_LLVM_IR, options, &output));
    assert(strstr(output.bytes, "ret i32 42") && !strstr(output.bytes, "@seven") && strlen(output.bytes) == output.size);
    planish_buffer_free(&output);
    succeeds(planish_compile(inputs, 2, PLANISH_OBJECT, NULL, &output));
    FILE *file = fopen(path, "wb");
    assert(file && fwrite(output.bytes, 1, output.size, file) == output.size && fclose(file) == 0);
    planish_buffer_free(&output);
    planish_buffer_free(&output);

    planish_input wrong = module("define i32 @f() {\n ret i64 1\n}");
    fails(planish_verify(&wrong), "test.ll:2:2: in function `f`");
    fails(planish_compile(&wrong, 1, PLANISH_ASSEMBLY, NULL, &output), "test.ll:2:");
    assert(!output.bytes && !output.size);
    fails(planish_options_set(options, "level", "9"), "one of: 0 1 2 3 s");
    fails(planish_options_set(options, "speed", "9"), "no option `speed`");
    fails(planish_options_set(options, NULL, "9"), "`key` is null");
    fails(planish_compile(NULL, 1, PLANISH_OBJECT, NULL, &output), "`inputs` is null");
    fails(planish_compile(inputs, 0, PLANISH_OBJECT, NULL, &output), "no input");
    fails(planish_compile(inputs, 1, -1, NULL, &output), "no kind of output");
    planish_options_free(options);
}

static void count_refusals(const planish_remark *remark, void *count) {
    *(int *)count += !strcmp(remark->kind, "not-inlined") && !strcmp(remark->symbol, "f") &&
                     strstr(remark->notes[0].text, "`g` is not inlined") && !remark->notes[0].file;
}

static void explains(void) {
    planish_input input = module("declare void @h()\ndefine void @g() noinline { call void @h()\n ret void }\n"
                                 "define void @f() { call void @g()\n ret void }");
    int count = 0;
    succeeds(planish_explain(&input, 1, NULL, count_refusals, &count));
    assert(count == 1);
}

static long old_object = 1, new_object = 2;
static void *forward(void *object, void *to) { return object == &old_object ? to : object; }
static void collect(void) { planish_update_roots(forward, &new_object); }
static long five(void) { return 5; }

static void runs(void) {
    planish_input first = module("declare void @collect()\n"
                                 "define i64 @get(ptr addrspace(1) %object) gc \"statepoint-example\" {\n"
                                 " call void @collect()\n %x = load i64, ptr addrspace(1) %object\n ret i64 %x }");
    planish_input second = module("declare i64 @get(ptr addrspace(1))\n"
                                  "define i64 @sum(ptr addrspace(1) %object) { %x = call i64 @get(ptr addrspace(1) %object)\n"
                                  " %y = call i64 (i64, i32, ptr, i32, ...) @llvm.experimental.patchpoint.i64(i64 3, i32 16, ptr null, i32 0)\n"
                                  " %z = add i64 %x, %y\n ret i64 %z }");
    planish_jit *jit = planish_jit_new();
    planish_code *getter, *adder;
    fails(planish_jit_add(jit, &first, 1, NULL, &getter), "undefined symbol `collect`");
    assert(!getter);
    succeeds(planish_jit_write_perf_map(jit));
    succeeds(planish_jit_provide(jit, "collect", (void *)collect));
    succeeds(planish_jit_add(jit, &first, 1, NULL, &getter));
    succeeds(planish_jit_add(jit, &second, 1, NULL, &adder));
    planish_code_free(getter);
    planish_jit_free(jit);

    long (*sum)(long *) = (long (*)(long *))planish_code_symbol(adder, "sum");
    succeeds(planish_code_patch_call(adder, 3, (void *)five));
    assert(sum(&old_object) == 7 && !planish_code_symbol(adder, "get"));
    size_t size;
    const char *maps = planish_code_llvm_stack_maps(adder, 0, &size);
    assert(maps[0] == 3 && size > 16 && !planish_code_llvm_stack_maps(adder, 1, &size));
    succeeds(planish_code_patch(adder, (void *)sum, "\x6a\x09\x58\xc3", 4)); /* push $9; pop %rax; ret */
    assert(sum(NULL) == 9);
    fails(planish_code_patch(adder, &size, "\x90", 1), "not within");
    planish_code_free(adder);

    char path[64], name[8];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", (int)getpid());
    FILE *map = fopen(path, "r");
    unsigned long address;
    assert(map && fscanf(map, "%*x %*x get %lx %*x %7s", &address, name) == 2 && fclose(map) == 0 && !remove(path));
    assert(address == (unsigned long)sum && !strcmp(name, "sum"));
}

int main(int count, char **arguments) {
    assert(count == 2);
    compiles(arguments[1]);
    explains();
    runs();
}

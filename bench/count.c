/* A plug-in for QEMU 7 that logs how many instructions a program has executed when it exits. */
#include <stdint.h>
#include <stdio.h>

/* Debian does not package the plug-in interface's header. */
struct block;
enum { ADD_TO_WORD = 0 };
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*callback)(uint64_t, struct block *));
void qemu_plugin_register_vcpu_tb_exec_inline(struct block *block, int operation, void *word, uint64_t amount);
void qemu_plugin_register_atexit_cb(uint64_t id, void (*callback)(uint64_t, void *), void *context);
size_t qemu_plugin_tb_n_insns(const struct block *block);
void qemu_plugin_outs(const char *text);

int qemu_plugin_version = 1;
static uint64_t executed;

static void translate(uint64_t id, struct block *block) {
    qemu_plugin_register_vcpu_tb_exec_inline(block, ADD_TO_WORD, &executed, qemu_plugin_tb_n_insns(block));
}

static void report(uint64_t id, void *context) {
    char line[32];
    snprintf(line, sizeof line, "%llu\n", (unsigned long long)executed);
    qemu_plugin_outs(line);
}

int qemu_plugin_install(uint64_t id, const void *information, int count, char **arguments) {
    qemu_plugin_register_vcpu_tb_trans_cb(id, translate);
    qemu_plugin_register_atexit_cb(id, report, NULL);
    return 0;
}

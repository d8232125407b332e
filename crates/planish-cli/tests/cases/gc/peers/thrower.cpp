extern "C" void gc_poll_slow();

extern "C" void collect_and_throw() {
    gc_poll_slow();
    throw 7;
}

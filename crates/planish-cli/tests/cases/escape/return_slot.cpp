// The callees refill `job` behind its owner's back, so the destructor path must stay.
// peer: colluding.cpp
// exit: 0
// asm: submit:
// asm: JobD
//
// `job` in submit() shares its address with `fresh` in create() through copy elision, and that
// address is the return slot of allocate(). So enqueue() might refill `job`, and submit() has to
// reload it and keep a destructor call. With -DBY_MOVE there is no elision and none of that code.
#include <memory>

struct Job {
  ~Job();
  int priority;
};

std::unique_ptr<Job> allocate() noexcept;
void enqueue(Job *) noexcept;

static std::unique_ptr<Job> create() {
  std::unique_ptr<Job> fresh = allocate();
#ifdef BY_MOVE
  return std::move(fresh);
#else
  return fresh;
#endif
}

extern "C" void submit() {
  std::unique_ptr<Job> job = create();
  enqueue(job.release());
}

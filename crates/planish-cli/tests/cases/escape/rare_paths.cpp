// An object that escapes only on a rare path is allocated there, with all that it holds by then.
// oracle: clang
// ir: @checked(
// ir: br i1
// ir: call...@malloc
// ir-not: call...@free
// ir: @thrown(
// ir: br i1
// ir: call...@_Znwm
// ir-not: call...@_ZdlPv
// ir: @rejoins(
// ir: call...@malloc
// ir: call...@free
#include <cstdio>
#include <cstdlib>

struct Event { long time, size; };
static Event *volatile last;

extern "C" [[gnu::noinline]] long checked(long time, long size) {
  Event *event = (Event *)malloc(sizeof(Event));
  if (!event) abort();
  *event = {time, size};
  if (size > 1000) {
    last = event;
    return event->time++;
  }
  long end = event->time + event->size;
  free(event);
  return end;
}

extern "C" [[gnu::noinline]] long thrown(long time, long size) {
  Event *event = new Event{time, size};
  if (size < 0) return last = event, 0;
  long end = event->time * event->size;
  delete event;
  return end;
}

extern "C" [[gnu::noinline]] long rejoins(long time, long size) {
  Event *event = (Event *)malloc(sizeof(Event));
  *event = {time, size};
  if (size < 0) last = event, last->time = 7;
  long end = event->time;
  free(event);
  return end;
}

int main() {
  for (long size : (volatile long[]){2000, 5, -3}) {
    printf("%ld ", checked(11, size));
    printf("%ld ", thrown(12, size));
    printf("%ld %ld ", last->time, last->size);
    printf("%ld\n", rejoins(13, size));
  }
}

/* Drops discs and boxes into a bowl. */
#include <stdio.h>

#include "chipmunk/chipmunk.h"
#include "workload.h"

enum { BODIES = 600 };

int main(void) {
  cpSpace *space = cpSpaceNew();
  cpSpaceSetGravity(space, cpv(0, -100));
  cpVect bowl[] = {{-200, 900}, {-150, 0}, {150, 0}, {200, 900}};
  for (int i = 0; i < 3; i++)
    cpSpaceAddShape(space, cpSegmentShapeNew(cpSpaceGetStaticBody(space), bowl[i], bowl[i + 1], 4));
  cpBody *bodies[BODIES];
  uint64_t seed = 5;
  for (int i = 0; i < BODIES; i++) {
    cpBody *body = bodies[i] = cpSpaceAddBody(space, cpBodyNew(1, 20));
    cpBodySetPosition(body, cpv(i % 20 * 13.0 - 130 + next_random(&seed) % 3, 20 + i / 20 * 13));
    cpShape *shape = i % 2 ? cpCircleShapeNew(body, 5, cpvzero) : cpBoxShapeNew(body, 9, 9, 0.5);
    cpShapeSetFriction(cpSpaceAddShape(space, shape), 0.6);
  }
  for (int step = 0; step < 1500; step++) cpSpaceStep(space, 1.0 / 60);
  uint64_t sum = 0;
  for (int i = 0; i < BODIES; i++) {
    cpVect position = cpBodyGetPosition(bodies[i]);
    sum = checksum(sum, &position, sizeof position);
  }
  printf("%016lx\n", sum);
}

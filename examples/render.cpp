// Try `planish explain`, `planish show` and `planish explore` on this file.
struct Options {
  int width, height, scale;
};

void watch(Options *options);
void draw(int x, int y);

static void load(Options &options) {
  options = {640, 480, 2};
  watch(&options);
}

int render(const int *weights, int count) {
  Options options;
  load(options);
  int total = 0;
  for (int i = 0; i < count; i++) {
    draw(weights[i], options.width / options.scale);
    total += weights[i] * options.height;
  }
  return total;
}

unsigned exponent(unsigned bits) {
  return bits >> 23 & 0xff;
}

// Virtual calls, pointers to members, lambdas, and objects that are made before `main` and destroyed after it.
#include <stdio.h>

struct Noisy {
    const char *name;
    Noisy(const char *name) : name(name) { printf("+%s\n", name); }
    Noisy(const Noisy &other) : name(other.name) { printf("=%s\n", name); }
    ~Noisy() { printf("-%s\n", name); }
};

struct Shape {
    virtual int area() const = 0;
    virtual ~Shape() {}
};

struct Named {
    Noisy noisy{"named"};
    virtual Noisy label() const { return noisy; }
};

template <class T> struct Square : Named, Shape {
    T side;
    explicit Square(T side) : side(side) {}
    int area() const override { return side * side; }
};

Noisy first("first"), second("second");

int main(int count, char **) {
    static Noisy local("local");
    Square<float> square(count + 0.5f);
    Shape *volatile shape = new Square<short>(count);
    Named *volatile named = &square;
    int (Shape::*volatile member)() const = &Shape::area;
    auto sum = [&](auto... shapes) { return ((shapes->*member)() + ...); };
    printf("%d\n", sum(shape, &square));
    puts(named->label().name);
    delete shape;
}

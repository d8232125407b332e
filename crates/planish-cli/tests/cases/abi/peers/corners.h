// Arguments whose places depend on more than their own types.
typedef struct { _Alignas(16) float a; float b, c, d; } Aligned;
typedef struct { long double a, b; } Quads;
typedef struct { _Alignas(16) long a; long b; } Pair;
typedef float Two __attribute__((vector_size(8)));
typedef double One __attribute__((vector_size(8)));
typedef char Tiny __attribute__((vector_size(4)));
typedef float Three __attribute__((ext_vector_type(3)));
typedef float Four __attribute__((vector_size(16)));
typedef struct { Three a, b; } Threes;
typedef struct { One a, b; } Ones;
typedef struct { Two a, b; } Twos;
#pragma pack(8)
typedef struct { Four a, b; } Packed;
#pragma pack()

#define D7 double d1, double d2, double d3, double d4, double d5, double d6, double d7
#define L7 long l1, long l2, long l3, long l4, long l5, long l6, long l7
#define SEVEN 1, 2, 3, 4, 5, 6, 7

double aligned(D7, double d8, double d9, Aligned x, double after);
double quads(D7, Quads x, double after);
double pair(L7, Pair x, long after);
double threes(D7, Threes x, double after);
double ones(D7, Ones x, double after);
double twos(D7, Twos x, double after);
double packed(D7, double d8, double d9, Packed x, double after);
double small(One x, Tiny y, Two z, Three w);
double odd(L7, _BitInt(100) x, _BitInt(7) y, unsigned _BitInt(33) z);
One one(double x);

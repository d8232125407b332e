#define FIVE(X, row) X(row##0) X(row##1) X(row##2) X(row##3) X(row##4)
#define EACH(X) FIVE(X, 1) FIVE(X, 2) FIVE(X, 3) FIVE(X, 4) FIVE(X, 5)
#define PARAMETER(n) , long a##n
#define PARAMETERS long first EACH(PARAMETER)
#define MIX(n) + a##n * a##n * n

__attribute__((preserve_none)) long their_hash(PARAMETERS);

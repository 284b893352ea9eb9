// The same program, compiled as C++.
#include "user.c"

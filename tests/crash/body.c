#include "tests/crash/body.h"

#include "tests/crash/random.h"

#include <string.h>

/* After its number, a body is a stretch of noise that starts at one of this many places. */
#define PLACES 4093

static uint64_t noise[LARGEST_BODY / sizeof(uint64_t) + PLACES];

void bodies_create(void)
{
    uint64_t state = 0;
    for (size_t i = 0; i < sizeof noise / sizeof noise[0]; i++)
        noise[i] = random_next(&state);
}

void body_write(void *data, size_t size, uint32_t number)
{
    memcpy(data, &number, sizeof number);
    memcpy((char *)data + sizeof number, &noise[number % PLACES], size - sizeof number);
}

uint32_t body_number(const void *data)
{
    uint32_t number;
    memcpy(&number, data, sizeof number);
    return number;
}

bool body_is_intact(const void *data, size_t size, uint32_t number)
{
    return body_number(data) == number &&
           memcmp((const char *)data + sizeof number, &noise[number % PLACES],
                  size - sizeof number) == 0;
}

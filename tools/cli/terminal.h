/*
 * Taking over the terminal on standard output. It is given back as it was at exit, on any fatal
 * signal that can be caught, and while Ctrl-Z has the process stopped.
 */
#ifndef CLI_TERMINAL_H
#define CLI_TERMINAL_H

#include <stdbool.h>
#include <stdint.h>

struct terminal_size {
    int rows;
    int columns;
};

/* Whether standard output is a terminal that has a cursor to move. */
bool terminal_is_usable(void);

void terminal_take(void);
void terminal_give_back(void);

struct terminal_size terminal_measure(void);

/* Returns a key; or 0 at the deadline, or sooner if the screen must be drawn again. */
int terminal_wait(int64_t deadline_ns);

#endif

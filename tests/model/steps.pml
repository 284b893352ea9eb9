/*
 * Steps, deaths and stops: what every model is built on.
 *
 * A process's whole body is one atomic sequence that gives way only at step(),
 * which stands before each access to shared memory. So private work costs no
 * states, and the models can keep the shape of the C code. (`timeout` is what
 * gives way: it holds only once every process is waiting, and then any may go.)
 *
 * A free choice must not begin with a step, or an option that needs none would
 * always win: write `:: true -> step()`.
 *
 * Pause:  between two of its steps, the others may take any number of theirs.
 * Death:  before any step, while fewer than DEATHS processes have died.
 * Stop:   in any state at all, the inspector may stop everyone else for ever. It
 *         must then finish its own calls alone: if it waits, it spins until
 *         the search's depth limit, which counts as an error.
 *
 * Memory is sequentially consistent, unless a model says otherwise.
 *
 * A model defines PROCESSES, which includes the inspector.
 */
#ifndef DEATHS
#define DEATHS 0
#endif

#define BIT(n) (1 << (n))
#define SELF (_pid + 1) /* 0 is nobody. */
#define INSPECTOR PROCESSES
#define is_dead(process) ((dead & BIT(process)) != 0)

/* Whether the inspector stopped nobody: all the others had finished or died. */
#define AT_REST (ended == BIT(INSPECTOR) - 2)

byte dead;  /* A bit for each process. */
byte ended; /* The same, for those that have finished or died. */
byte deaths;
bool alone;

#define MAY_DIE (!alone && deaths < DEATHS)
#define await(condition) (timeout && !alone && (condition))

inline step()
{
    if
    :: (alone -> SELF == INSPECTOR : timeout)
    :: timeout && MAY_DIE -> goto die
    fi
}

/* For a store that others read only after our death: nothing is gained by giving way. */
inline own_step()
{
    if
    :: true
    :: MAY_DIE -> goto die
    fi
}

#define load(variable, place) step(); variable = place
#define store(place, value) step(); place = value
#define own_store(place, value) own_step(); place = value

/* Leaves its result in `ok`. */
#define cas(place, expected, value) \
    step(); \
    ok = (place == (expected)); \
    place = (ok -> (value) : place)

inline stop_everyone_else()
{
    await(true);
    alone = true
}

/* Ends each process. What follows it clears the variables, so that equal states are merged. */
#define FINISH_OR_DIE \
    if \
    :: true \
    :: false -> die: deaths++; dead = dead | BIT(SELF) \
    fi; \
    ended = ended | BIT(SELF)

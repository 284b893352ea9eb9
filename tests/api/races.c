/* Calls by id against consumers and the clock, between processes. threads.c has the same. */
#include "support/race.h"
#include "support/suite.h"

TEST(races, each_message_has_one_fate)
{
    race_run(RACERS_ARE_PROCESSES, 0);
}

TEST(races, each_message_has_one_fate_while_leases_run_out)
{
    race_run(RACERS_ARE_PROCESSES, MILLISECOND);
}

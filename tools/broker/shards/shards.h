/* ringlane shards: a sharded queue as one, through the HTTP API of each of a link's targets. */
#ifndef SHARDS_SHARDS_H
#define SHARDS_SHARDS_H

/* The words start with "shards". Returns the exit status, which means what ringlane's does. */
int shards_main(int count, char **words);

#endif

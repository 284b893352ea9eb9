/* The arguments that are not flags. A wrong one is a usage_error(). */
#ifndef CLI_OPERANDS_H
#define CLI_OPERANDS_H

#include "command.h"

/* For the help, as in " QUEUE [BODY]". */
const char *operand_names(const struct command *command);

/* Whether all that follows "--" is a program to run. */
bool takes_handler(const struct command *command);

/* Put the next operand in its field of the call. */
void add_operand(struct call *call, const char *operand);

/* Once all have been added. */
void check_operands(struct call *call);

/* Fill call->ids from the items. check_operands() does, unless the name may be a stream's. */
void parse_message_ids(struct call *call);

#endif

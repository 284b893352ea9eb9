/* The link sections of the configuration file, for config.c. */
#ifndef LINKS_SETTINGS_H
#define LINKS_SETTINGS_H

#include "config.h"

#include <confuse.h>

extern cfg_opt_t link_options[];

/* For each section as it ends, and then for the whole file. Faults are reported. */
int check_link(cfg_t *root, cfg_opt_t *option);
bool check_link_vhosts(cfg_t *root);

void take_links(cfg_t *root, struct config *config);
void free_links(struct config *config);

#endif

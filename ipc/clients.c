#include "ipc/clients.h"

#include "ipc/crash_point.h"
#include "ipc/error.h"
#include "ipc/lock_file.h"

#include <unistd.h>

static uint32_t slot_word(enum client_state state, uint32_t id)
{
    return (uint32_t)state << CLIENT_ID_BITS | id;
}

static enum client_state word_state(uint32_t word)
{
    return word >> CLIENT_ID_BITS;
}

static uint32_t word_id(uint32_t word)
{
    return bit_field(word, 0, CLIENT_ID_BITS);
}

/* Generation 0 is skipped, so that no id is NO_CLIENT. */
static uint32_t next_id(uint32_t word, uint32_t slot)
{
    uint32_t generations = (1U << CLIENT_ID_BITS) / MAX_CLIENTS;
    return (word_id(word) / MAX_CLIENTS % (generations - 1) + 1) * MAX_CLIENTS + slot;
}

int client_attach(struct client_table *table, int lock_fd, uint32_t *id)
{
    for (uint32_t index = 0; index < MAX_CLIENTS; index++) {
        struct client_slot *slot = &table->slots[index];
        uint32_t word = atomic_load(&slot->word);
        if (word_state(word) != CLIENT_FREE)
            continue;

        int rc = lock_try(lock_fd, index, F_WRLCK);
        if (rc == -EAGAIN)
            continue;
        if (rc < 0)
            return rc;
        raise_to32(&table->used, index + 1);
        CRASH_POINT("client.locked");

        if (cas32(&slot->word, word, slot_word(CLIENT_ATTACHED, next_id(word, index)))) {
            CRASH_POINT("client.attached");
            atomic_store(&slot->pid, getpid());
            *id = next_id(word, index);
            return 0;
        }
        (void)lock_try(lock_fd, index, F_UNLCK);
    }
    return fail(EUSERS, "the store already has its limit of %d clients", MAX_CLIENTS);
}

void client_detach(struct client_table *table, uint32_t id)
{
    _Atomic uint32_t *word = &table->slots[id % MAX_CLIENTS].word;
    uint32_t seen = atomic_load(word);
    if (word_id(seen) == id)
        cas32(word, seen, slot_word(CLIENT_FREE, id));
    CRASH_POINT("client.detached");
}

uint32_t client_find_dead(struct client_table *table, int lock_fd, uint32_t slot)
{
    _Atomic uint32_t *word = &table->slots[slot].word;
    uint32_t seen = atomic_load(word);
    if (word_state(seen) == CLIENT_DEAD)
        return word_id(seen);

    /* The exchange fails if the lock was missing only because its client had left. */
    if (word_state(seen) != CLIENT_ATTACHED || lock_is_held(lock_fd, slot, 1) ||
        !cas32(word, seen, slot_word(CLIENT_DEAD, word_id(seen))))
        return NO_CLIENT;
    CRASH_POINT("client.declared_dead");
    return word_id(seen);
}

uint32_t client_count(const struct client_table *table)
{
    uint32_t count = 0;
    for (uint32_t slot = 0; slot < MAX_CLIENTS; slot++)
        count += word_state(atomic_load(&table->slots[slot].word)) == CLIENT_ATTACHED;
    return count;
}

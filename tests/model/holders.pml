/*
 * Reaping a dead holder's record and claiming it again, for the models that do both.
 *
 * A model defines clear_up(), which leaves `ok` false if it could not finish. A process
 * has `id`, the record, and `client`, its word as last seen.
 */

/* A holder's word is the process that has the record, or this. */
#define IDLE 0

byte holder_word[BOARDS + 1];
byte reaping[PROCESSES + 1];

/* core/recover.c */
inline recover_holder()
{
    load(client, holder_word[id]);
    if
    :: client != IDLE && is_dead(client) ->
        move_decide_for_dead(id);
        store(reaping[SELF], id);
        load(ok, (holder_word[id] == client));
        if
        :: ok ->
            ok = false;
            clear_up();
            if
            :: ok -> cas(holder_word[id], client, IDLE) /* holder_make_idle() */
            :: else
            fi
        :: else
        fi;
        client = 0; ok = false;
        store(reaping[SELF], 0)
    :: else -> client = 0
    fi
}

/* core/holder.c. Sets `ok`. */
inline claim_idle()
{
    cas(holder_word[id], IDLE, SELF);
#ifndef FAULT_REAPING_IS_NOT_CHECKED
    if
    :: ok ->
        /* is_being_reaped() */
        i = 1;
        do
        :: ok && i <= PROCESSES -> load(ok, (reaping[i] != id)); i++
        :: else -> i = 0; break
        od;
        if
        :: !ok -> cas(holder_word[id], SELF, IDLE); ok = false /* holder_make_idle() */
        :: else
        fi
    :: else
    fi
#endif
}

/* Writing in place: reserve, commit and abort. */
#include "support/suite.h"

static const size_t sizes[] = {0, SMALL, 2 * KIB, 2 * KIB + 1, LARGE, MIB};

TEST(drafts, a_draft_takes_its_place_at_commit)
{
    rlq_queue *queue = jobs_open();
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        rlq_draft draft = draft_of(queue, 1, sizes[i]);
        require_empty(queue);
        put(queue, 0, sizes[i]);
        require_ok(rlq_commit(queue, &draft));
        consume_all(queue, 2, sizes[i]);
    }
}

TEST(drafts, a_large_body_is_read_where_it_was_written)
{
    rlq_queue *queue = jobs_open();
    rlq_draft draft = draft_of(queue, 0, LARGE);
    const void *written = draft.data;
    require_ok(rlq_commit(queue, &draft));
    require(take(queue).data == written);
}

TEST(drafts, a_commit_may_shrink_to_any_size)
{
    rlq_store *store = store_open(0);
    rlq_queue *queue = queue_open(store, "jobs");
    for (size_t from = 0; from < COUNT_OF(sizes); from++) {
        for (size_t to = 0; to <= from; to++) {
            rlq_draft draft = draft_of(queue, from, sizes[from]);
            draft.size = sizes[to];
            require_ok(rlq_commit(queue, &draft));
            require_eq(stats_of(store, "jobs").body_bytes, sizes[to]);
            consume(queue, from, sizes[to]);
            require_eq(stats_of(store, "jobs").memory_bytes, 0);
        }
    }
}

TEST(drafts, a_commit_may_not_grow_and_leaves_the_draft_open)
{
    rlq_queue *queue = jobs_open();
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        rlq_draft draft = draft_of(queue, i, sizes[i]);
        draft.size++;
        require_error(rlq_commit(queue, &draft), EINVAL, "grow");
        draft.size--;
        require_ok(rlq_commit(queue, &draft));
        consume(queue, i, sizes[i]);
    }
}

TEST(drafts, a_commit_reports_the_id)
{
    rlq_queue *queue = jobs_open();
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        uint64_t id = 0;
        rlq_draft draft;
        require_ok(rlq_reserve(queue, sizes[i], PUT_OPTIONS(.ids = &id), &draft));
        require_ok(rlq_commit(queue, &draft));
        require_eq(take(queue).id, id);
    }
}

TEST(drafts, many_are_settled_in_any_order)
{
    enum {
        DRAFTS = 1000
    };
    static rlq_draft drafts[DRAFTS];
    size_t order[DRAFTS];
    uint64_t random = random_seed();
    rlq_store *store = store_open(0);
    rlq_queue *queue = queue_open(store, "jobs");

    for (size_t i = 0; i < DRAFTS; i++)
        drafts[i] = draft_of(queue, i, random_size(&random, 100 * KIB));
    random_order(&random, order, DRAFTS);
    for (size_t i = 0; i < DRAFTS; i++)
        require_ok((i % 3 == 0 ? rlq_abort : rlq_commit)(queue, &drafts[order[i]]));

    for (size_t i = 0; i < DRAFTS; i++) {
        if (i % 3 != 0)
            consume(queue, order[i], drafts[order[i]].size);
    }
    require_empty(queue);
    require_eq(stats_of(store, "jobs").memory_bytes, 0);
}

static void require_refused(rlq_queue *queue, rlq_draft draft)
{
    require_error(rlq_commit(queue, &draft), EINVAL, "no such draft");
    require_error(rlq_abort(queue, &draft), EINVAL, "no such draft");
}

TEST(drafts, a_draft_is_settled_once_even_after_its_space_is_reused)
{
    rlq_queue *queue = jobs_open();
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        bool commit = i % 2;
        rlq_draft draft = draft_of(queue, 0, sizes[i / 2]);
        rlq_draft stale = draft;
        require_ok((commit ? rlq_commit : rlq_abort)(queue, &draft));
        require_refused(queue, stale);
        consume_all(queue, commit, sizes[i / 2]);

        draft = draft_of(queue, 0, sizes[i / 2]);
        require_refused(queue, stale);
        require_ok(rlq_commit(queue, &draft));
        consume_all(queue, 1, sizes[i / 2]);
    }
}

TEST(drafts, only_its_own_handle_settles_a_draft)
{
    rlq_store *store = store_open(0);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        rlq_queue *mine = queue_open(store, "jobs");
        rlq_queue *other = queue_open(store, "jobs");
        require_refused(other, (rlq_draft){0});

        rlq_draft my_draft = draft_of(mine, 0, sizes[i]);
        rlq_draft other_draft = draft_of(other, 1, sizes[i]);
        require_refused(other, my_draft);
        require_ok(rlq_commit(mine, &my_draft));
        require_ok(rlq_commit(other, &other_draft));
        consume_all(mine, 2, sizes[i]);
    }
}

TEST(drafts, a_commit_that_finds_the_queue_full_can_be_repeated)
{
    rlq_queue *queue = queue_open_with(store_open(0), "jobs", QUEUE_OPTIONS(.max_messages = 1));
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        rlq_draft draft = draft_of(queue, 1, sizes[i]);
        put(queue, 0, SMALL);
        require_error(rlq_reserve(queue, sizes[i], NO_WAIT, &(rlq_draft){0}), EAGAIN, "full");
        require_error(rlq_commit(queue, &draft), EAGAIN, "full");
        consume(queue, 0, SMALL);
        require_ok(rlq_commit(queue, &draft));
        consume(queue, 1, sizes[i]);
    }
}

static void open_one_of_each(rlq_queue *queue)
{
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        draft_of(queue, i, sizes[i]);
}

static void require_nothing_left(rlq_store *store)
{
    await(stats_of(store, "jobs").memory_bytes == 0);
    require_le(info_of(store).used_bytes, 4 * KIB);
    require_empty(queue_open(store, "jobs"));
}

TEST(drafts, closing_aborts_them)
{
    rlq_store *store = store_open(0);
    rlq_queue *queue = queue_open(store, "jobs");
    open_one_of_each(queue);
    rlq_queue_close(queue);
    require_nothing_left(store);
}

TEST(drafts, a_death_aborts_them)
{
    rlq_store *store = store_open(0);
    pid_t child = child_fork();
    if (child == 0) {
        open_one_of_each(jobs_open());
        child_stop();
        _exit(0);
    }
    child_await_stop(child);
    require_ge(stats_of(store, "jobs").memory_bytes, MIB);
    child_kill(child);
    require_nothing_left(store);
}

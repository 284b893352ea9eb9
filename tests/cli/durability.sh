# shellcheck shell=bash
# What survives a reboot, what is said when the log fails, and compact and repair.

# damage_the_body TEXT: changes it in the log.
damage_the_body() {
    local file offset
    IFS=: read -r file offset _ < <(grep -aboH "$1" store/log/*)
    printf '?' | dd of="$file" bs=1 seek="$offset" conv=notrunc status=none
    basename "$file" >damaged
}

test_a_put_to_a_new_store_survives_a_reboot() {
    ringlane put jobs hello
    lose_the_memory
    equal "$(ringlane take jobs)" hello
    lose_the_memory
    exits 4 ringlane take jobs
}

test_a_memory_queue_comes_back_empty_and_is_shown_as_such() {
    ringlane create jobs --memory --max-messages 5
    ringlane create mail --ttr 30s
    ringlane put jobs lost
    ringlane put mail kept
    lose_the_memory
    equal "$(ringlane ls --json | jq -c 'map([.durable, .ready, .max_messages, .ttr_ns])')" \
        "[[false,0,5,null],[true,1,null,30000000000]]"
    equal "$(ringlane ls | awk '{print $(NF - 1), $NF}')" $'KIND NAME\nmemory jobs\ndurable mail'

    exits 0 ringlane create jobs
    holds err "as a memory queue"
    exits 1 ringlane create mail --memory
}

test_every_line_is_on_disk_when_put_exits() {
    seq 200000 | ringlane put jobs --lines
    lose_the_memory
    ringlane take jobs -n 150000 | cmp - <(seq 150000)
    lose_the_memory
    ringlane take jobs --all | cmp - <(seq 150001 200000)
}

test_a_line_whose_id_was_printed_is_on_disk_without_waiting_for_more() {
    local line id
    mkfifo lines ids
    ringlane put jobs --lines --print-id <lines >ids &
    exec 3>lines 4<ids
    for line in one two; do
        echo $line >&3
        read -r -t 20 -u 4 id
    done
    kill -KILL $!
    ends 137 $!
    lose_the_memory
    equal "$(ringlane peek jobs "$id" --raw)" two
    equal "$(take_bodies)" '["one","two"]'
}

test_a_slow_line_reaches_the_disk_while_put_waits_for_more() {
    ringlane create jobs
    mkfifo lines
    ringlane put jobs --lines <lines &
    exec 3>lines
    echo "an early line" >&3
    eventually grep -rq "an early line" store/log
    echo "a late line" >&3
    eventually prints 2 queue_stat .ready
    kill -TERM $!
    ends 143 $!
    lose_the_memory
    equal "$(take_bodies)" '["an early line","a late line"]'
}

test_changes_by_id_and_state_survive_a_reboot() {
    ringlane create other
    seq 5 | ringlane put jobs --lines --print-id >ids
    ringlane take jobs -n 2 --bury "needs a look" >/dev/null
    ringlane kick jobs -n 1
    ringlane delete jobs "$(sed -n 3p ids)"
    ringlane move jobs other -n 1
    lose_the_memory
    equal "$(ringlane browse jobs --json | jq -cs 'map([.body, .state])')" \
        '[["5","ready"],["1","ready"],["2","buried"]]'
    equal "$(ringlane take other)" 4
}

test_put_fails_and_prints_no_id_if_the_log_cannot_be_written() {
    ringlane put jobs first
    (exits 1 unable_to_write ringlane put jobs second --print-id)
    holds err "may not survive a power loss"
    equal "$(cat out)" ""
    ringlane put jobs third
    (exits 1 unable_to_write ringlane put jobs --lines < <(seq 3))
    holds err "may not survive a power loss"
}

test_take_fails_if_its_acks_cannot_be_written() {
    ringlane create memory --memory
    ringlane put memory unaffected
    ringlane put jobs hello
    (exits 1 unable_to_write ringlane take jobs)
    equal "$(cat out)" hello
    holds err "may be delivered again"
    equal "$(unable_to_write store_info .log_error)" "File too large"
    (exits 0 unable_to_write ringlane take memory)

    ringlane put jobs again
    equal "$(store_info .log_error)" null
}

test_info_describes_the_log() {
    ringlane put jobs hello
    equal "$(store_info '[.log_dir, .log_version, .log_error]')" "[\"$RINGLANE_STORE/log\",1,null]"
    equal "$(store_info '[.log_io_uring, .log_direct] | map(type)')" '["boolean","boolean"]'
    equal "$(store_info .log_bytes)" "$(cat store/log/* | wc -c)"
}

test_compact_forgets_what_was_acked() {
    printf 'a secret\nstill wanted\n' | ringlane put jobs --lines
    ringlane take jobs >/dev/null
    grep -rq "a secret" store
    equal "$(ringlane compact --json)" '{"compacted":true}'
    exits 1 grep -rq "a secret" store
    lose_the_memory
    equal "$(take_bodies)" '["still wanted"]'
}

put_three() {
    for body in "the first" "the second" "the third"; do
        ringlane put jobs "$body"
    done
}

test_repair_saves_what_it_can_and_says_what_it_could_not() {
    put_three
    lose_the_memory
    damage_the_body "the second"
    exits 5 ringlane take jobs
    holds err "$(cat damaged)"
    holds err "check --repair"
    exits 5 ringlane check
    holds out "$(cat damaged)"

    exits 0 ringlane check --repair
    holds out "$(cat damaged)"
    equal "$(tail -n 1 out)" ok
    equal "$(take_bodies)" '["the first","the third"]'
}

test_repair_loses_nothing_while_the_memory_is_there() {
    put_three
    equal "$(ringlane check --repair --json)" '{"ok":true,"faults":[],"repairs":[]}'
    damage_the_body "the second"
    exits 5 ringlane check
    exits 0 ringlane check --repair --json
    equal "$(jq -c '[.ok, .faults, (.repairs | length > 0)]' out)" "[true,[],true]"
    lose_the_memory
    equal "$(take_bodies)" '["the first","the second","the third"]'
}

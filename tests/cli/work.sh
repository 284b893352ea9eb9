# shellcheck shell=bash
# shellcheck disable=SC2016 # The handlers expand their own variables.
# ringlane work.

# start_worker ARG...: in the background, with its messages in the file "said".
start_worker() {
    ringlane work jobs "$@" 2>said &
    worker=$!
}

# A handler that notes its start in "started", and ends once the file "go" exists.
gated=(sh -c 'echo $$ >>started; until [ -e go ]; do sleep 0.01; done')

# A handler with a child, and a grandchild that is an orphan in another session.
family=(sh -c 'sleep 100 & echo $! >>started; (setsid sleep 100 & echo $! >>started)
               echo $$ >>started; wait')

count_started() {
    grep -cs . started || true
}

# Zombies do not count: a container's first process may never reap them.
none_running() {
    local pid
    while read -r pid; do
        ! grep -qs '^State:.[^Z]' "/proc/$pid/status" || return 1
    done <started
}

# Creates the queue "jobs" with one job that has one attempt.
put_job_with_one_attempt() {
    ringlane create jobs --memory --max-attempts 1
    ringlane put jobs body
}

buried_reason() {
    ringlane browse jobs --json | jq -r 'select(.state == "buried") | .reason'
}

test_each_job_runs_once_among_several_workers() {
    ringlane create jobs --memory
    seq 300 | tee numbers | ringlane put jobs --lines
    start_worker -j 3 --until-empty -- sh -c 'echo "$(cat)"' >first
    ringlane work jobs -j 2 --until-empty -- sh -c 'echo "$(cat)"' >second
    ends 0 "$worker"
    sort -n first second | cmp - numbers
    equal "$(queue_stat '[.total_taken, .total_acked]')" "[300,300]"
}

test_the_environment_describes_the_job() {
    ringlane create jobs --memory
    ringlane put jobs body --priority 7 --header 'trace-id=a b=c' --header PATH=/nowhere \
        --header n:integer=-5 --header r:real=0.1 --header ok:boolean=true \
        --header b:bytes=AAE= --header t:time=@60
    local id
    id=$(ringlane browse jobs --json | grep -oP '"id":"?\K[0-9]+')
    RINGLANE_STORE='' RINGLANE_HEADER_STALE=1 \
        exits 0 ringlane work jobs --store store --until-empty -- env
    equal "$(grep -E '^RINGLANE_(ATT|HEAD|ID|PRI|QUEUE|STORE)' out | sort)" "RINGLANE_ATTEMPT=1
RINGLANE_HEADER_B=AAE=
RINGLANE_HEADER_N=-5
RINGLANE_HEADER_OK=true
RINGLANE_HEADER_PATH=/nowhere
RINGLANE_HEADER_R=0.1
RINGLANE_HEADER_T=1970-01-01T00:01:00Z
RINGLANE_HEADER_TRACE_ID=a b=c
RINGLANE_ID=$id
RINGLANE_PRIORITY=7
RINGLANE_QUEUE=jobs
RINGLANE_STORE=$PWD/store"
}

test_of_two_variables_with_one_name_only_the_later_is_set() {
    ringlane create jobs --memory
    ringlane put jobs body --header a-b=first --header a_b=second --header a=shorter
    RINGLANE_QUEUE=ours RINGLANE_QUEUE_2=kept exits 0 ringlane work jobs --until-empty -- env
    equal "$(grep -E '^RINGLANE_(HEAD|QUEUE)' out | LC_ALL=C sort)" "RINGLANE_HEADER_A=shorter
RINGLANE_HEADER_A_B=second
RINGLANE_QUEUE=jobs
RINGLANE_QUEUE_2=kept"
}

test_a_script_with_no_first_line_may_have_many_arguments() {
    ringlane create jobs --memory
    ringlane put jobs body
    echo 'echo $#' >script
    chmod +x script
    local words
    mapfile -t words < <(seq 30000)
    exits 0 ringlane work jobs --until-empty -- ./script "${words[@]}"
    equal "$(cat out)" 30000
}

test_a_handler_inherits_no_descriptor_or_signal_setting() {
    ringlane create jobs --memory
    ringlane put jobs body
    exits 0 ringlane work jobs -j 3 --until-empty -- ls /proc/self/fd
    equal "$(cat out)" "$(ls /proc/self/fd)"
    ringlane put jobs body
    exits 0 ringlane work jobs --until-empty -- cat /proc/self/status
    equal "$((16#$(sed -n 's/^SigBlk:.//p' out)))" 0
    equal "$((16#$(sed -n 's/^SigIgn:.//p' out) >> ($(kill -l PIPE) - 1) & 1))" 0
}

test_a_body_of_any_size_may_be_read_or_not() {
    ringlane create jobs --memory
    head -c 5000001 /dev/urandom >large
    local body
    for body in large /dev/null; do
        ringlane put jobs <$body
        exits 0 ringlane work jobs --until-empty -- sh -c 'head -c 1M /dev/zero >&2; tee /dev/stderr'
        cmp out $body
        head -c 1M /dev/zero | cat - $body | cmp - err
    done
    ringlane put jobs <large
    exits 0 ringlane work jobs --until-empty --json -- true
    equal "$(cat out)" '{"acked":1,"failed":0}'
}

test_a_failed_job_is_retried_after_its_backoff() {
    ringlane create jobs --memory --backoff-delay 20ms
    ringlane put jobs body
    exits 0 ringlane work jobs --until-empty --json -- sh -c '[ "$RINGLANE_ATTEMPT" = 3 ]'
    equal "$(cat out)" '{"acked":1,"failed":2}'
    holds err "failed on attempt 2: exit status 1"
}

test_a_failure_keeps_the_status_and_the_end_of_stderr() {
    put_job_with_one_attempt
    exits 0 ringlane work jobs --until-empty -- \
        sh -c 'yes é | head -n 50000 | tr -d "\n" >&2; printf "the\0 end\n" >&2; exit 127'
    [[ $(buried_reason) == "exit status 127: é"*"éthe end" ]] || fail "$(buried_reason)"
}

test_a_failure_keeps_the_signal() {
    put_job_with_one_attempt
    exits 0 ringlane work jobs --until-empty -- sh -c 'kill -KILL 0'
    equal "$(buried_reason)" "killed by signal 9 (Killed)"
}

test_a_timeout_kills_every_descendant_and_retries() {
    ringlane create jobs --memory --max-attempts 2 --backoff-delay 1ms
    ringlane put jobs body
    exits 0 ringlane work jobs --until-empty --timeout 1s -- "${family[@]}"
    equal "$(count_started)" 6
    none_running
    equal "$(buried_reason)" "timed out after 1s"
}

test_a_timeout_works_while_nobody_reads_stderr() {
    put_job_with_one_attempt
    mkfifo said
    start_worker --until-empty --timeout 1s -- sh -c 'echo $$ >started; exec yes >&2'
    exec 3<said
    eventually prints 1 count_started
    eventually none_running
    equal "$(tail -n 1 <&3 | grep -c 'timed out')" 1
    ends 0 "$worker"
}

test_what_a_handler_leaves_behind_has_a_moment_to_finish() {
    put_job_with_one_attempt
    exits 0 ringlane work jobs --until-empty -- \
        sh -c '(sleep 0.1; echo late) & sleep 100 & echo $! >started'
    equal "$(cat out)" late
    none_running
    equal "$(queue_stat .total_acked)" 1
}

test_it_takes_only_what_it_can_run() {
    ringlane create jobs --memory
    seq 5 | ringlane put jobs --lines
    start_worker -j 2 --until-empty -- "${gated[@]}"
    eventually prints 2 count_started
    equal "$(queue_stat '[.ready, .taken, .handles, .waiting_consumers]')" "[3,2,2,0]"
    touch go
    ends 0 "$worker"
    equal "$(count_started)" 5
}

test_an_idle_worker_sleeps() {
    ringlane create jobs --memory
    start_worker -j 4 -- cat >bodies
    ringlane put jobs first
    eventually prints first cat bodies
    ringlane put jobs second --delay 1s
    eventually prints firstsecond cat bodies
    local ticks
    ticks=$(awk '{print $14 + $15}' "/proc/$worker/stat")
    ((ticks < 30)) || fail "it used $ticks ticks"
}

test_leases_are_kept_alive_even_if_the_ttr_changes() {
    ringlane create jobs --memory
    start_worker -- "${gated[@]}"
    eventually prints 1 queue_stat .waiting_consumers
    ringlane configure jobs --ttr 3s
    ringlane put jobs body
    eventually prints 1 count_started
    ringlane configure jobs --ttr 900ms
    eventually prints true queue_stat '.total_touched >= 8'
    touch go
    eventually prints "[1,0]" queue_stat '[.total_acked, .total_timed_out]'
}

test_a_lost_lease_is_reported() {
    ringlane create jobs --memory --ttr 500ms
    ringlane put jobs body
    start_worker --until-empty -- "${gated[@]}"
    eventually prints 1 count_started
    kill -STOP "$worker"
    equal "$(ringlane take jobs --wait 20s)" body
    kill -CONT "$worker"
    eventually grep -q "lost the lease" said
    touch go
    ends 0 "$worker"
    equal "$(wc -l <said)" 1
}

test_a_signal_to_its_group_lets_running_jobs_finish() {
    ringlane create jobs --memory
    set -m
    for signal in INT TERM; do
        rm -f go started
        seq 3 | ringlane put jobs --lines
        start_worker -j 2 -- "${gated[@]}"
        eventually prints 2 count_started
        kill -$signal -- "-$worker"
        eventually grep -q "finishing 2 running jobs" said
        touch go
        ends 0 "$worker"
        equal "$(take_bodies)" '["3"]'
    done
    equal "$(queue_stat '[.total_acked, .total_redelivered]')" "[6,0]"
}

# Leaves a worker running one job's family of three processes.
start_family() {
    ringlane create jobs --memory
    ringlane put jobs body
    start_worker -j 2 -- "${family[@]}"
    eventually prints 3 count_started
}

# It repeats the signal, since one that comes hard on the first is taken for its echo.
is_gone_after_signal() {
    ! kill -TERM "$worker" 2>/dev/null
}

test_a_second_signal_kills_the_handlers() {
    start_family
    eventually is_gone_after_signal
    ends 143 "$worker"
    none_running
    equal "$(take_bodies)" '["body"]'
}

test_a_killed_worker_leaves_nothing_running() {
    set -m
    start_family
    kill -KILL -- "-$worker"
    eventually none_running
    equal "$(ringlane take jobs --wait 20s)" body
}

test_a_killed_keeper_takes_the_handlers_group_with_it() {
    ringlane create jobs --memory
    ringlane put jobs body
    start_worker -- sh -c 'echo $PPID >keeper; sleep 100 & printf "$!\n$$\n" >started; wait'
    eventually prints 2 count_started
    kill -KILL "$(cat keeper)"
    ends 1 "$worker"
    holds said "has died"
    eventually none_running
    equal "$(take_bodies)" '["body"]'
}

test_a_command_that_cannot_run_costs_no_attempt() {
    put_job_with_one_attempt
    printf '#!/bin/sh\r\n' | tee plain >windows
    chmod +x windows
    exits 1 ringlane work jobs -- no-such-handler
    holds err "cannot run 'no-such-handler': No such file"
    exits 1 ringlane work jobs -- ./plain
    holds err "Permission denied"
    exits 1 ringlane work jobs -- ./windows
    holds err "carriage return"
    exits 1 ringlane work jobs -- "echo hello"
    holds err "sh -c"
    equal "$(queue_stat '[.ready, .total_taken]')" "[1,0]"
}

test_a_command_that_goes_missing_stops_the_worker() {
    ringlane create jobs --memory
    seq 3 | ringlane put jobs --lines
    printf '#!/bin/sh\nrm handler\n' >handler
    chmod +x handler
    exits 1 ringlane work jobs -- ./handler
    holds err "cannot run './handler'"
    equal "$(queue_stat '[.ready, .total_acked, .total_taken]')" "[2,1,2]"
}

test_a_dropped_queue_ends_it() {
    for slots in 1 2; do
        rm -f go started
        ringlane create jobs --memory
        ringlane put jobs body
        start_worker -j $slots -- "${gated[@]}"
        eventually prints 1 count_started
        ringlane drop jobs
        touch go
        ends 3 "$worker"
        equal "$(grep -c dropped said)" 1
    done
}

test_a_failure_waits_for_room_in_a_full_store() {
    ringlane init --budget 1MiB
    ringlane create jobs --memory --max-memory unlimited --backoff-delay 1h --ttr 1s
    exits 4 ringlane put jobs --lines --no-wait < <(seq 1000000)
    local count failing=(sh -c '[ -e go ] && exec sleep 100; printf %0900d 0 >&2; exit 1')
    count=$(queue_stat .ready)

    start_worker -- "${failing[@]}"
    eventually grep -q "until there is room" said
    kill -TERM "$worker"
    ends 0 "$worker"

    : >said
    start_worker -- "${failing[@]}"
    eventually grep -q "until there is room" said
    touch go
    local failed touched
    read -r failed touched < <(queue_stat '"\(.total_failed) \(.total_touched)"')
    eventually prints true queue_stat ".total_touched > $touched + 3"
    ringlane init --budget 4MiB
    eventually prints $((failed + 1)) queue_stat .total_failed
    equal "$(grep -c "until there is room" said)" 1
    equal "$(queue_stat '[.ready + .taken + .delayed, .total_timed_out]')" "[$count,0]"
}

test_mistakes_are_explained() {
    exits 3 ringlane work jobs -- true
    holds err "there is no queue 'jobs'"
    exits 2 ringlane work jobs
    holds err "needs a command"
    exits 2 ringlane work jobs true
    holds err "put -- before"
    exits 2 ringlane work jobs -j 1001 -- true
    exits 2 ringlane work jobs --timeout 0 -- true
}
